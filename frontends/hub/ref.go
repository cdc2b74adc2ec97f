package hub

import (
	"cmp"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

// A Ref names a model on the hub.
type Ref struct {
	Repo     string // owner/name
	Revision string // a branch, git tag or commit; empty means main
	Tag      string // picks a GGUF by its quantization, such as Q4_K_M
	Path     string // a GGUF in the repository, or the folder to pick one from
}

var (
	repoPattern   = regexp.MustCompile(`^\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?$`)
	tagPattern    = regexp.MustCompile(`^[\w.+-]*$`)
	sitePattern   = regexp.MustCompile(`(?i)^(https?://)?(www\.)?(hf|huggingface)\.co/`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// ParseRef reads owner/repo[:tag], alone or after hf.co/ or huggingface.co/, or the URL of a repository's
// revision, folder or file. It reports false for anything else, such as the path of a local file.
func ParseRef(s string) (Ref, bool) {
	site := sitePattern.FindString(s)
	name := s[len(site):]
	if site != "" {
		name, _, _ = strings.Cut(name, "#")
		name, _, _ = strings.Cut(name, "?")
		name = strings.TrimRight(name, "/")
	}
	name, tag, hasTag := strings.Cut(name, ":")
	parts := strings.SplitN(name, "/", 5)
	if len(parts) < 2 || hasTag && tag == "" || parts[0] == "datasets" || parts[0] == "spaces" {
		return Ref{}, false
	}
	ref := Ref{Repo: parts[0] + "/" + parts[1], Tag: tag}
	if site == "" && (len(parts) > 2 || isGGUF(name)) || !ref.locate(parts[2:]) || !ref.valid() {
		return Ref{}, false
	}
	return ref, true
}

// locate reads what follows the repository in a URL: nothing, or a view, a revision and perhaps a path.
func (r *Ref) locate(parts []string) bool {
	if len(parts) == 0 {
		return true
	}
	view := parts[0]
	if len(parts) < 2 || view != "tree" && view != "blob" && view != "resolve" {
		return false
	}
	revision, revisionErr := url.PathUnescape(parts[1])
	path, pathErr := url.PathUnescape(strings.Join(parts[2:], "/"))
	r.Revision = revision
	if view == "tree" || isGGUF(path) { // any other file, such as config.json, stands for its repository
		r.Path = path
	}
	return revisionErr == nil && pathErr == nil
}

// String names the model in messages.
func (r Ref) String() string {
	s := r.Repo
	if r.Path != "" {
		s += "/" + r.Path
	}
	if r.Tag != "" {
		s += ":" + r.Tag
	}
	if r.revision() != "main" {
		s += " at " + r.Revision
	}
	return s
}

func (r Ref) revision() string { return cmp.Or(r.Revision, "main") }

// valid reports whether the parts of r are safe in paths and URLs. The cache spells a repository's slash "--".
func (r Ref) valid() bool {
	return repoPattern.MatchString(r.Repo) && !strings.Contains(r.Repo, "--") && !strings.Contains(r.Repo, "..") &&
		tagPattern.MatchString(r.Tag) && isSafePath(r.revision()) && (r.Path == "" || isSafePath(r.Path))
}

// isSafePath reports whether a slash-separated name stays inside its folder and prints as one line.
func isSafePath(name string) bool {
	return name != "." && fs.ValidPath(name) && filepath.IsLocal(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}
