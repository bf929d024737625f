//go:build unix

package source_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/source"
)

func TestNobodyLosesTheRightToReadAFileThatIsReplaced(t *testing.T) {
	const ordinaryUser, stranger = 54320, 54321
	if os.Geteuid() == 0 { // root may give any file away
		if err := syscall.Seteuid(ordinaryUser); err != nil {
			t.Skip("this system has no user but root:", err)
		}
		defer func() { require.NoError(t, syscall.Seteuid(0)) }()
	}
	draft, err := os.CreateTemp(t.TempDir(), "draft")
	require.NoError(t, err)
	defer draft.Close()

	we, ourGroup := uint32(os.Geteuid()), uint32(os.Getegid())
	for _, test := range []struct {
		owner, group uint32
		mode         fs.FileMode
		want         error
	}{
		{we, ourGroup, 0o640, nil},
		{we, stranger, 0o600, nil},
		{stranger, stranger, 0o644, nil},
		{we, stranger, 0o640, fs.ErrPermission},
		{stranger, ourGroup, 0o660, fs.ErrPermission},
	} {
		original, err := fstest.MapFS{"file": {Mode: test.mode, Sys: &syscall.Stat_t{Uid: test.owner, Gid: test.group}}}.Stat("file")
		require.NoError(t, err)
		require.ErrorIs(t, source.CopyOwner(draft.Name(), original), test.want, test)
	}
}
