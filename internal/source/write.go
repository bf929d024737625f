package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Create writes a file that only its owner can read, all at once. It fails with [fs.ErrExist] rather than replace one.
func Create(path, text string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	return publish(draft, text, os.Link, path) // unlike a rename, a link never replaces
}

// Replace gives a file the text that change returns, all at once, and keeps its mode and its owner.
// The draft is also a lock, so that no change overwrites another.
func Replace(path string, change func() (string, error)) (err error) {
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	draft, err := os.OpenFile(path+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another command is changing %s; if none is, remove %[1]s.lock", path)
	} else if err != nil {
		return fmt.Errorf("cannot change %s: %w", path, err)
	}
	renamed := false
	defer func() {
		if draft.Close(); !renamed {
			os.Remove(draft.Name())
		}
	}()

	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := errors.Join(CopyOwner(draft.Name(), info), draft.Chmod(info.Mode())); err != nil {
		return fmt.Errorf("keep the owner and the mode of %s: %w", path, err)
	}
	text, err := change()
	if err != nil {
		return err
	}
	return publish(draft, text, func(from, to string) error {
		err := os.Rename(from, to)
		renamed = err == nil
		return err
	}, path)
}

// publish writes a draft and moves it to path, so that a crash cannot leave half a file.
func publish(draft *os.File, text string, move func(from, to string) error, path string) error {
	_, err := draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := move(draft.Name(), path); err != nil || runtime.GOOS == "windows" { // which syncs no directory
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
