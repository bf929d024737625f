package testenv

import (
	"context"
	"crypto/rand"
	"flag"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// oldestPostgres is the oldest that the store accepts.
const oldestPostgres = "12"

// postgresVariable holds the URL of a server on which tests may create databases.
const postgresVariable = "STEPSTEAD_TEST_POSTGRES"

// OnPostgres reports whether [Database] makes its databases on PostgreSQL.
func OnPostgres() bool { return os.Getenv(postgresVariable) != "" }

// Database returns the location of an empty database: on the server that
// STEPSTEAD_TEST_POSTGRES names, or else in a SQLite file.
func Database(t testing.TB) string {
	t.Helper()
	if !OnPostgres() {
		return filepath.Join(t.TempDir(), "store.db")
	}
	server := os.Getenv(postgresVariable)
	name, location := createDatabase(t, server)
	t.Cleanup(func() {
		// PostgreSQL 12 has no DROP DATABASE WITH (FORCE).
		err := execute(server, `ALTER DATABASE `+name+` ALLOW_CONNECTIONS false`,
			`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '`+name+`'`, `DROP DATABASE `+name)
		if err != nil {
			t.Error(err)
		}
	})
	return location
}

// RerunOnPostgres starts a server, and runs the package's other tests again with [Database] on it.
// Flags such as -test.run can choose among them.
func RerunOnPostgres(t *testing.T, flags ...string) {
	t.Helper()
	if OnPostgres() {
		t.Skip("this run is on PostgreSQL already")
	}
	server := StartPostgres(t)
	cmd := exec.CommandContext(t.Context(), os.Args[0], flags...) //nolint:gosec // the test binary itself
	for _, name := range []string{"test.v", "test.short", "test.timeout", "test.gocoverdir"} {
		value := flag.Lookup(name).Value.String()
		cmd.Args = append(cmd.Args, "-"+name+"="+strings.Replace(value, "test2json", "true", 1))
	}
	cmd.Env = append(os.Environ(), postgresVariable+"="+server.url)
	output, err := cmd.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
}

// Postgres is a PostgreSQL server on loopback that lasts as long as its test.
type Postgres struct {
	t                 testing.TB
	dir, address, url string
	running           *exec.Cmd
}

// StartPostgres starts an empty server. Where it has ICU, its text does not sort bytewise.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{t: t, dir: filepath.Join(t.TempDir(), "data"), address: FreeAddress(t)}
	password, passwordFile := rand.Text(), filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		t.Fatal(err)
	}
	p.url = "postgres://stepstead:" + password + "@" + p.address + "/postgres?sslmode=disable"
	args := []string{"--username=stepstead", "--auth=scram-sha-256", "--pwfile=" + passwordFile, "--encoding=UTF8", "--locale=C", "--no-sync"}
	if err := p.command("postgres", "--version").Run(); err != nil {
		Unavailable(t, "PostgreSQL does not run as root, and this machine allows no user namespace for it: %v", err)
	}
	if p.command("initdb", append(args, "--locale-provider=icu", "--icu-locale=en-US")...).Run() != nil {
		if output, err := p.command("initdb", args...).CombinedOutput(); err != nil {
			t.Fatalf("initdb: %v\n%s", err, output)
		}
	}
	p.Restart()
	return p
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	p.t.Helper()
	cmd := exec.Command(postgresProgram(p.t, program), append(args, "-D", p.dir)...) //nolint:gosec,noctx // Kill ends it
	cmd.SysProcAttr = unprivileged()
	return cmd
}

// postgresProgram prefers the program that was installed with the server, since PATH may mix versions.
func postgresProgram(t testing.TB, name string) string {
	t.Helper()
	server, err := Find("postgres")
	if err == nil {
		server, err = filepath.EvalSymlinks(server)
	}
	if err != nil {
		return Program(t, name)
	}
	return Program(t, filepath.Join(filepath.Dir(server), name), name)
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	_, location := createDatabase(p.t, p.url)
	return location
}

// Kill crashes the server: all its processes end at once, and its next start must recover from its log.
func (p *Postgres) Kill() {
	if p.running != nil {
		_ = p.running.Process.Signal(syscall.SIGQUIT) // SIGKILL would leave its children behind
		_ = p.running.Wait()
		p.running = nil
	}
}

// Restart kills the server if it runs, and returns when it answers again at the same address.
func (p *Postgres) Restart() {
	p.t.Helper()
	p.Kill()
	host, port, _ := net.SplitHostPort(p.address)
	// Without fsync it survives its own crash, though not the machine's.
	p.running = p.command("postgres", "-h", host, "-p", port, "-k", "", "-c", "fsync=off", "-c", "max_connections=300")
	Start(p.t, p.running)
	p.t.Cleanup(p.Kill)
	Await(p.t, "PostgreSQL", func() bool { return execute(p.url, `SELECT 1`) == nil })
}

func createDatabase(t testing.TB, server string) (name, location string) {
	t.Helper()
	name = "test_" + strings.ToLower(rand.Text())
	address, err := url.Parse(server)
	if err == nil {
		err = execute(server, `CREATE DATABASE `+name)
	}
	if err != nil {
		t.Fatal(err)
	}
	address.Path = "/" + name
	return name, address.String()
}

func execute(server string, statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
