// Package formats holds the declaration of each weight format. The decoder, the packer and the
// kernels of a format all come from its one file.
package formats

import "embed"

// Files holds NAME.fmt for each format.
//
//go:embed *.fmt
var Files embed.FS
