package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	lengthBytes    = 8
	maxHeaderBytes = 100_000_000 // the format's own limit
	maxRank        = 16
	maxExtent      = 1 << 48 // elements in a tensor, and bytes before its end

	cureDamaged = "the file is damaged: download it again"
)

// elementBits lets a size be checked. A type that is not here is passed on, for the caller to refuse if it needs the tensor.
var elementBits = map[string]int64{
	"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6,
	"BOOL": 8, "U8": 8, "I8": 8, "F8_E4M3": 8, "F8_E5M2": 8, "F8_E8M0": 8,
	"U16": 16, "I16": 16, "F16": 16, "BF16": 16,
	"U32": 32, "I32": 32, "F32": 32,
	"U64": 64, "I64": 64, "F64": 64, "C64": 64,
}

// An entry is a tensor as the header describes it.
type entry struct {
	name    string
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// readFile lists the tensors of one file: a length, a JSON header of that length, and then the data.
func readFile(file io.ReaderAt, size int64) ([]Tensor, error) {
	header, err := readHeader(file, size)
	if err != nil {
		return nil, err
	}
	entries, err := parseHeader(header)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, cureDamaged)
	}
	base := int64(lengthBytes + len(header))
	if len(entries) > 0 {
		if need := base + entries[len(entries)-1].Offsets[1]; need > size {
			return nil, fmt.Errorf("is cut short by %d bytes (it has %d, its tensors need %d); download it again", need-size, size, need)
		}
	}
	tensors := make([]Tensor, len(entries))
	for i, e := range entries {
		tensors[i] = Tensor{e.name, e.Shape, e.DType, io.NewSectionReader(file, base+e.Offsets[0], e.Offsets[1]-e.Offsets[0])}
	}
	return tensors, nil
}

// checkContent names what a failed download commonly leaves in place of a file.
func checkContent(head []byte) error {
	switch {
	case len(head) == 0:
		return errors.New("is empty; download it again")
	case bytes.HasPrefix(head, []byte("version ")):
		return errors.New("is a Git LFS pointer, not the file itself; run `git lfs pull` or download it again")
	}
	return nil
}

func readHeader(file io.ReaderAt, size int64) ([]byte, error) {
	head := make([]byte, min(size, lengthBytes+1))
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), head); err != nil {
		return nil, err
	}
	if err := checkContent(head); err != nil {
		return nil, err
	}
	if size <= lengthBytes {
		return nil, fmt.Errorf("is cut short: it has only %d bytes; download it again", size)
	}
	length := binary.LittleEndian.Uint64(head)
	if head[lengthBytes] != '{' {
		return nil, fmt.Errorf("is not a safetensors file (it starts with %q); download it again", head)
	}
	if length > maxHeaderBytes {
		return nil, fmt.Errorf("declares a header of %d bytes, more than the limit of %d; %s", length, maxHeaderBytes, cureDamaged)
	}
	if end := lengthBytes + int64(length); end > size {
		return nil, fmt.Errorf("is cut short inside its header, by at least %d bytes (it has %d); download it again", end-size, size)
	}
	header := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(file, lengthBytes, int64(length)), header)
	return header, err
}

// parseHeader returns the entries in rising order of their offsets, and disjoint.
// It walks the keys itself because decoding into a map would hide a name that appears twice.
func parseHeader(header []byte) ([]entry, error) {
	invalid := func(err error) error { return fmt.Errorf("its header is not valid (%w)", err) }
	in := json.NewDecoder(bytes.NewReader(header))
	if _, err := in.Token(); err != nil {
		return nil, invalid(err)
	}
	var entries []entry
	seen := map[string]bool{}
	for in.More() {
		key, err := in.Token()
		if err != nil {
			return nil, invalid(err)
		}
		name, _ := key.(string)
		if seen[name] {
			return nil, fmt.Errorf("tensor %.80q appears twice", name)
		}
		seen[name] = true
		if name == "__metadata__" {
			if err := in.Decode(new(json.RawMessage)); err != nil {
				return nil, invalid(err)
			}
			continue
		}
		e := entry{name: name}
		if err := in.Decode(&e); err != nil {
			return nil, invalid(err)
		}
		if err := e.check(); err != nil {
			return nil, fmt.Errorf("tensor %.80q %w", name, err)
		}
		entries = append(entries, e)
	}
	if _, err := in.Token(); err != nil {
		return nil, invalid(err)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(slices.Compare(a.Offsets, b.Offsets), cmp.Compare(a.name, b.name)) })
	for i := 1; i < len(entries); i++ {
		if entries[i].Offsets[0] < entries[i-1].Offsets[1] {
			return nil, fmt.Errorf("tensors %.80q and %.80q overlap", entries[i-1].name, entries[i].name)
		}
	}
	return entries, nil
}

func (e entry) check() error {
	switch {
	case e.DType == "" || e.Shape == nil || len(e.Offsets) != 2:
		return errors.New("lacks a dtype, a shape or a pair of data_offsets")
	case e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0] || e.Offsets[1] > maxExtent:
		return fmt.Errorf("has the impossible offsets %v", e.Offsets)
	case len(e.Shape) > maxRank:
		return fmt.Errorf("has %d axes, more than the limit of %d", len(e.Shape), maxRank)
	}
	elements := int64(1)
	for _, n := range e.Shape {
		if n < 0 || int64(n) > maxExtent/max(elements, 1) {
			return fmt.Errorf("has the impossible shape %v", e.Shape)
		}
		elements *= int64(n)
	}
	size := e.Offsets[1] - e.Offsets[0]
	if bits, known := elementBits[e.DType]; known && elements*bits != size*8 {
		return fmt.Errorf("has %d bytes, but %s of shape %v needs %d", size, e.DType, e.Shape, (elements*bits+7)/8)
	}
	return nil
}
