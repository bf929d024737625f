//go:build unix

package source

import (
	"io/fs"
	"os"
	"syscall"
)

// CopyOwner gives a file the owner of another, so that a server can read what root has written for it.
// Only root can give a file away, so for other users it does nothing.
func CopyOwner(path string, of fs.FileInfo) error {
	owner, ok := of.Sys().(*syscall.Stat_t)
	if !ok || os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, int(owner.Uid), int(owner.Gid))
}
