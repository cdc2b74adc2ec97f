// Package gen holds generated files only. Edit their sources and run `go generate ./...`.
package gen

//go:generate go run ../cmd/sintergen
