package testenv

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

// StartMoto starts moto, an implementation of AWS's services that owes nothing to this one, and returns its URL.
func StartMoto(t testing.TB) string {
	t.Helper()
	address := FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)                                                        // FreeAddress has both
	cmd := exec.CommandContext(t.Context(), Program(t, "moto_server"), "--host", host, "--port", port) //nolint:gosec // a program of the tests
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(),
		"AWS_EC2_METADATA_DISABLED=true", "MOTO_IAM_LOAD_MANAGED_POLICIES=false", "MOTO_EC2_LOAD_DEFAULT_AMIS=false",
	}
	Start(t, cmd)
	Await(t, "moto to listen", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}
