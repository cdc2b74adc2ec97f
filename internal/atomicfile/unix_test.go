//go:build unix

package atomicfile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != want {
		t.Errorf("%s has mode %v, want %v", path, info.Mode(), want)
	}
}

func TestPermissions(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	path := filepath.Join(t.TempDir(), "out")
	must(t, Write(path, text("new")))
	wantMode(t, path, 0o640)
	must(t, os.Chmod(path, 0o755))
	must(t, Write(path, text("replaced")))
	wantMode(t, path, 0o755)
}

func TestWritesThroughALink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	must(t, Write(target, text("old")))
	must(t, os.Symlink(target, link))
	must(t, Write(link, text("new")))
	wantContent(t, target, "new")
}

func TestWritesIntoAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	must(t, Write(path, text("through")))
	if got, err := io.ReadAll(reader); err != nil || string(got) != "through" {
		t.Errorf("read %q (%v)", got, err)
	}
	must(t, reader.Close())
	wantMode(t, path, fs.ModeNamedPipe|0o600)
}

func TestWritesIntoARedirectedDescriptor(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	must(t, text("before, ")(file))
	must(t, Write(fmt.Sprint("/dev/fd/", file.Fd()), text("after")))
	must(t, file.Close())
	wantContent(t, file.Name(), "before, after")
}
