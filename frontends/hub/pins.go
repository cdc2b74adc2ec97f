package hub

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// Pins gives the SHA-256 of each file of a model, by its path in the repository.
type Pins map[string]string

// among returns the sorted names that may be used: the pinned ones, or all if there are no pins.
func (p Pins) among(files listing) []string {
	return slices.DeleteFunc(files.names(), func(name string) bool { return p != nil && p[name] == "" })
}

// checkListing refuses a hub that has other files than the pinned ones, before anything is downloaded.
// The hub knows the SHA-256 of large files only; small ones are checked as they arrive, which is first.
func (p Pins) checkListing(files listing) error {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		file, listed := files[name]
		if !listed {
			return fmt.Errorf("the hub lacks the pinned file %s; check HF_ENDPOINT", name)
		}
		if sha256Pattern.MatchString(file.SHA256) && file.SHA256 != p[name] {
			return fmt.Errorf("%s: %w", name, p.mismatch(name))
		}
	}
	return nil
}

func (p Pins) mismatch(name string) error {
	return fmt.Errorf("the hub's copy does not have the pinned sha256 %.12s…; check HF_ENDPOINT and any proxy", p[name])
}

// match reads the named files of a snapshot, and reports whether they are as pinned. Without pins it reads nothing.
func (p Pins) match(s snapshot, names ...string) bool {
	return p == nil || !slices.ContainsFunc(names, func(name string) bool { return fileSHA256(s.path(name)) != p[name] })
}

// fileSHA256 returns "" for a file that cannot be read.
func fileSHA256(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }() // it was only read
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}
