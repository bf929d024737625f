package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stepstead/stepstead/internal/auth/issuer/issuertest"
)

const sessionRow = "identity/session"

var sessionMeasurement = measurement{[]string{sessionRow}, (*bench).measureSession}

const siteIdentity = `
identities:
  - issuer: %s
    audience: stepstead
    claims: {sub: "system:serviceaccount:shop:checkout"}
    role: ` + roleARN + `
    policy: {Version: 2012-10-17, Statement: [{Effect: Allow, Action: ["states:*", "iam:PassRole"], Resource: "*"}]}
`

// measureSession compares a session with a key on DescribeActivity, which does so little that the difference shows most.
func (b *bench) measureSession(ctx context.Context) error {
	var issuer *issuertest.Signer
	if err := b.asTest(ctx, func(t testing.TB) { issuer = issuertest.NewSigner(t) }); err != nil {
		return err
	}
	access := filepath.Join(b.dir, "identities.yaml")
	if err := os.WriteFile(access, fmt.Appendf(nil, siteAccessKeys+siteIdentity, keys.AccessKeyID, keys.SecretAccessKey, issuer.URL), 0o600); err != nil {
		return err
	}
	s, err := b.startDev(ctx, "--access-keys", access)
	if err != nil {
		return err
	}
	token := issuer.Token(issuertest.Claims{"sub": "system:serviceaccount:shop:checkout"})
	assumed, err := sts.New(sts.Options{BaseEndpoint: &s.url, Region: region}).AssumeRoleWithWebIdentity(ctx,
		&sts.AssumeRoleWithWebIdentityInput{RoleArn: new(roleARN), RoleSessionName: new("bench"), WebIdentityToken: &token})
	activity, createErr := s.call(ctx, "CreateActivity", fields{"name": newName()})
	if err := errors.Join(err, createErr); err != nil {
		return err
	}
	describing := func(with aws.Credentials) (*load, side) {
		l := &load{clients: 16, server: s.process}
		return l, func(ctx context.Context, length time.Duration) (float64, error) {
			request, err := s.signAs(ctx, with, "DescribeActivity", fields{"activityArn": activity.ActivityARN})
			if err != nil {
				return 0, err
			}
			l.task = func(ctx context.Context) error {
				_, err := request.send(ctx)
				return err
			}
			perSecond, err := l.rate(ctx, length)
			return 1e6 / perSecond, err
		}
	}
	got := assumed.Credentials
	inSession, ours := describing(aws.Credentials{AccessKeyID: *got.AccessKeyId, SecretAccessKey: *got.SecretAccessKey, SessionToken: *got.SessionToken})
	withKey, baseline := describing(keys)
	r := row{name: sessionRow, unit: "µs a request", target: atMostTimes(1.1)}
	if r.ours, r.baseline, err = b.alternate(ctx, b.period, ours, baseline); err != nil {
		return err
	}
	r.note = fmt.Sprintf("ms of CPU a request: %s, and with a key %s", inSession.cost(), withKey.cost())
	return b.report(r)
}
