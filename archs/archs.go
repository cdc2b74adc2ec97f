// Package archs holds the definition of each architecture.
package archs

import "embed"

// Files holds the definitions, and lib.arch, which they import.
//
//go:embed *.arch
var Files embed.FS
