// Package asm prints kernel IR as Go assembly for amd64. It runs at generate time only.
//
// A logical vector is one AVX-512 register or two AVX2 ones. There are no spills: a kernel that
// needs more registers than the set has is an error.
package asm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/ir/kir"
)

// Target is an instruction set.
type Target struct {
	Name      string
	letter    string // of its vector registers
	registers int
	parts     int // registers in a logical vector
}

// The targets. AVX512 needs F, BW, DQ, VL and VNNI; AVX2 needs FMA and F16C too.
var (
	AVX512 = Target{"avx512", "Z", 32, 1}
	AVX2   = Target{"avx2", "Y", 16, 2}
)

func (t Target) evex() bool { return t.parts == 1 }

// A File is the text of one assembly file.
type File struct {
	target Target
	text   strings.Builder
	data   map[string][]uint32
}

// NewFile starts a file.
func NewFile(t Target) *File { return &File{target: t, data: map[string][]uint32{}} }

// Add prints a kernel as the function symbol.
func (f *File) Add(symbol string, fn *kir.Func) error {
	s := newSelector(f, fn)
	s.body(fn.Body)
	if err := allocate(s.code, f.target); err != nil {
		return fmt.Errorf("%s: %w", symbol, err)
	}
	fmt.Fprintf(&f.text, "\n// %s: %s\nTEXT ·%s(SB), NOSPLIT, $0-8\n", fn.Name, fn.Doc, symbol)
	for _, in := range s.code {
		f.text.WriteString(in.String())
	}
	f.text.WriteString("\tVZEROUPPER\n\tRET\n")
	return nil
}

// Bytes returns the file, below the given header.
func (f *File) Bytes(header string) []byte {
	var out strings.Builder
	fmt.Fprintf(&out, "// %s\n\n#include \"textflag.h\"\n%s", header, f.text.String())
	for _, name := range slices.Sorted(maps.Keys(f.data)) {
		words := f.data[name]
		out.WriteString("\n")
		for i := 0; i < len(words); i += 2 {
			fmt.Fprintf(&out, "DATA %s<>+%d(SB)/8, $0x%08x%08x\n", name, 4*i, words[i+1], words[i])
		}
		fmt.Fprintf(&out, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", name, 4*len(words))
	}
	return []byte(out.String())
}

// register is virtual until allocate gives it a name.
type register struct {
	vector      bool
	first, last int // instructions between which it is live
	number      int
	name        string
}

// operand is a register, an immediate or memory.
type operand struct {
	reg         *register
	letter      string // X or Y, for a vector register's low part
	base, index *register
	scale       int    // of the index, if not 1
	text        string // an immediate or a symbol
	offset      int
	memory      bool
	broadcast   bool // memory that holds one word for all lanes
	zero        bool // the constant, which a register gets without a load
}

func (o operand) String() string {
	switch {
	case o.reg != nil && o.letter != "":
		return fmt.Sprint(o.letter, o.reg.number)
	case o.reg != nil:
		return o.reg.name
	case o.base == nil:
		return o.text
	case o.index != nil:
		return fmt.Sprintf("%d(%s)(%s*%d)", o.offset, o.base.name, o.index.name, max(o.scale, 1))
	}
	return fmt.Sprintf("%d(%s)", o.offset, o.base.name)
}

func (o operand) low(letter string) operand {
	o.letter = letter
	return o
}

// instruction has its operands in Go's order, with the destination last.
type instruction struct {
	op       string
	operands []operand
	loopFrom int // of a backward jump: the instruction that it goes to
}

func (in instruction) isMove() bool {
	return (in.op == "MOVQ" || in.op == "VMOVAPS") && in.operands[0].reg != nil && in.operands[1].reg != nil
}

func (in instruction) String() string {
	if strings.HasSuffix(in.op, ":") {
		return in.op + "\n"
	}
	var words []string
	for _, o := range in.operands {
		words = append(words, o.String())
	}
	if in.isMove() && words[0] == words[1] {
		return ""
	}
	return fmt.Sprintf("\t%s %s\n", in.op, strings.Join(words, ", "))
}
