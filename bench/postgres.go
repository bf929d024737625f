package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

// Unlike dev, serve and worker check signatures, policies and roles.
const (
	siteSettings = `
key-file: stepstead.key
access-keys: access.yaml
roles:
  - arn: ` + roleARN + `
    credentials: worker
    policy: {Version: 2012-10-17, Statement: [{Effect: Allow, Action: ["lambda:InvokeFunction", "glue:*", "s3:*", "states:*"], Resource: "*"}]}
`
	siteAccessKeys = `
keys:
  - id: %s
    secret: %s
    account: 123456789012
    policy: {Version: 2012-10-17, Statement: [{Effect: Allow, Action: ["states:*", "iam:PassRole"], Resource: "*"}]}
`
)

// The chart gives 1 GiB and 2 GiB, of which a process takes 90% as its limit.
const serveMemory, workerMemory = "GOMEMLIMIT=921MiB", "GOMEMLIMIT=1843MiB"

// postgresSite is `serve` and `worker`, on a throwaway PostgreSQL that syncs and the server of Temporal's CLI.
func (b *bench) postgresSite(ctx context.Context) (site, error) {
	return b.postgresSiteVia(ctx, func(_ testing.TB, url string) string { return url })
}

// postgresSiteVia has the processes reach the database, and then Temporal, at the URLs that route returns.
func (b *bench) postgresSiteVia(ctx context.Context, route func(t testing.TB, url string) string) (site, error) {
	for _, program := range []string{"postgres", "temporal"} {
		if _, err := testenv.Find(program); err != nil {
			return site{}, skipError(err.Error())
		}
	}
	var database, routed, temporal, metrics string
	err := b.asTest(ctx, func(t testing.TB) {
		server := testenv.StartTemporal(t)
		database, metrics = testenv.StartSyncedPostgres(t).NewDatabase(), server.MetricsURL
		routed, temporal = route(t, database), strings.TrimPrefix(route(t, "grpc://"+server.Address), "grpc://")
	})
	if err != nil {
		return site{}, err
	}
	keyFile, settings, access := filepath.Join(b.dir, "stepstead.key"), filepath.Join(b.dir, "stepstead.yaml"), filepath.Join(b.dir, "access.yaml")
	_, _, err = store.Migrate(ctx, database)
	err = errors.Join(err, codec.CreateKeyFile(keyFile), os.WriteFile(settings, []byte(siteSettings), 0o600),
		os.WriteFile(access, fmt.Appendf(nil, siteAccessKeys, keys.AccessKeyID, keys.SecretAccessKey), 0o600))
	env := append(b.serverEnv(), "STEPSTEAD_CONFIG="+settings, "STEPSTEAD_DATABASE_URL="+routed, "TEMPORAL_ADDRESS="+temporal)
	return site{database, keyFile, func(ctx context.Context) (_ *server, err error) {
		s := new(server)
		if s.worker, err = b.launch(ctx, append(slices.Clip(env), workerMemory), b.binary, "worker"); err != nil {
			return nil, err
		}
		if _, err = s.worker.expect(ctx, `"msg":"ready"`); err != nil {
			return nil, err
		}
		if s.process, err = b.launch(ctx, append(slices.Clip(env), serveMemory), b.binary, "serve", "--listen", anyPort); err != nil {
			return nil, err
		}
		at, err := s.expect(ctx, `"msg":"ready","api":"(.*?)","monitor":"(.*?)"`)
		if err != nil {
			return nil, err
		}
		s.url, s.monitor = at[0], at[1]
		s.temporal, err = b.dialTemporal(ctx, temporal)
		return s, err
	}, metrics}, err
}
