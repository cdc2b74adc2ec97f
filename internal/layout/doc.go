// Package layout has only tests. They hold the source tree to its design: which package may import
// which, and that Go code knows no architecture by name.
package layout
