//go:build !unix

package source

import "io/fs"

// CopyOwner does nothing where a new file inherits its permissions from its folder.
func CopyOwner(string, fs.FileInfo) error { return nil }
