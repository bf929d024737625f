//go:build unix

package source

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// CopyOwner gives a file the owner and the group of another, so that a server can read what was written for it.
// If this user may not do that, it fails only if someone would lose the right to read.
func CopyOwner(path string, of fs.FileInfo) error {
	owner, ok := of.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	err := os.Chown(path, int(owner.Uid), int(owner.Gid))
	allRead, onlyWeRead := of.Mode()&0o004 != 0, of.Mode()&0o044 == 0 && int(owner.Uid) == os.Geteuid()
	if errors.Is(err, fs.ErrPermission) && (allRead || onlyWeRead) {
		return nil
	}
	return err
}
