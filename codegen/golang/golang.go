// Package golang prints kernel IR as portable Go, which gives the same bits as the assembly.
// It runs at generate time only.
package golang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/sinter/sinter/ir/kir"
)

// Lane is the import path of the package that generated code calls.
const Lane = "github.com/sinter/sinter/ir/kir/lane"

// Signature starts the declaration of a kernel.
func Signature(symbol string) *jen.Statement {
	return jen.Func().Id(symbol).Params(jen.Id("args").Op("*").Qual(Lane, "Args"))
}

// Func prints a kernel as the function symbol.
func Func(symbol string, fn *kir.Func) jen.Code {
	p := &printer{declared: map[*kir.Value]bool{}, home: map[*kir.Value]int{}, wide: map[*kir.Value]bool{}, read: map[*kir.Value]bool{}}
	p.survey(fn.Body)
	return jen.Commentf("%s: %s", symbol, fn.Doc).Line().Add(Signature(symbol).Block(p.body(fn.Body)...))
}

// Tables declares the tables that the kernels look up in.
func Tables(kernels []*kir.Func) (declarations []jen.Code) {
	const perLine = 10
	declared := map[string]bool{}
	declare := func(table *kir.Value) {
		var lines []jen.Code
		for words := range slices.Chunk(table.Words, perLine) {
			lines = append(lines, jen.Op(strings.ReplaceAll(strings.Trim(fmt.Sprintf("%#08x", words), "[]"), " ", ", ")))
		}
		values := jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}
		declarations = append(declarations, jen.Var().Id(table.Symbol()).Op("=").Index().Uint32().Custom(values, lines...).Line())
	}
	for _, fn := range kernels {
		kir.Walk(fn.Body, func(in *kir.Inst) {
			for _, v := range in.Args {
				if v.Kind == kir.Table && !declared[v.Symbol()] {
					declared[v.Symbol()] = true
					declare(v)
				}
			}
		})
	}
	return declarations
}

// printer gathers each run of instructions that keep lanes apart into one loop over the lanes.
// A value that stays within its run is a plain number, and the others are arrays.
type printer struct {
	runs     int
	declared map[*kir.Value]bool
	home     map[*kir.Value]int
	wide     map[*kir.Value]bool
	read     map[*kir.Value]bool
}

func laneByLane(in *kir.Inst) bool {
	if in.Op == kir.Store {
		return in.Access != kir.OneWord && in.Access != kir.OneShort
	}
	return in.Op <= kir.Prefetch || in.Op == kir.Blend
}

func (p *printer) survey(body []*kir.Inst) {
	for _, in := range body {
		if !laneByLane(in) {
			p.runs++
		}
		for _, v := range in.Reads() {
			if in.Op != kir.Prefetch && (v != in.Dst || v.Kind != kir.Int) {
				p.read[v] = true
			}
			p.wide[v] = p.wide[v] || v.Kind == kir.Vector && p.home[v] != p.runs
		}
		if v := in.Dst; v != nil && v.Kind == kir.Vector {
			p.home[v], p.wide[v] = p.runs, p.wide[v] || v.Variable || in.Op == kir.Reduce
		}
		if !laneByLane(in) {
			p.runs++
			p.survey(in.Body)
			p.runs++
		}
	}
}

func name(v *kir.Value) *jen.Statement {
	return jen.Id(fmt.Sprint(map[kir.Kind]string{kir.Vector: "v", kir.Mask: "n", kir.Int: "p"}[v.Kind], v.ID))
}

func (p *printer) value(v *kir.Value) *jen.Statement {
	switch {
	case v.Kind == kir.Splat:
		return jen.Op(fmt.Sprintf("%#x", v.Imm))
	case v.Kind == kir.Table:
		return jen.Id(v.Symbol())
	case v.Kind == kir.IntImm:
		return jen.Lit(v.Imm)
	case v.Kind == kir.Arg:
		return jen.Id("args").Index(jen.Lit(v.Imm))
	case p.wide[v]:
		return name(v).Index(jen.Id("l"))
	}
	return name(v)
}

// memory is the element of a type at an address, plus more.
func (p *printer) memory(kind string, a kir.Addr, more ...jen.Code) *jen.Statement {
	sum := name(a.Base)
	if a.Index != nil {
		sum.Op("+").Add(name(a.Index))
	}
	if a.Offset > 0 {
		sum.Op("+").Lit(a.Offset)
	} else if a.Offset < 0 {
		sum.Op("-").Lit(-a.Offset)
	}
	for _, term := range more {
		sum.Op("+").Add(term)
	}
	return jen.Op("*").Qual(Lane, "At").Types(jen.Id(kind)).Call(sum)
}

// element is the current lane's place in memory.
func (p *printer) element(in *kir.Inst) *jen.Statement {
	switch in.Access {
	case kir.OneWord:
		return p.memory("uint32", in.Addr)
	case kir.Scattered:
		return p.memory("uint32", in.Addr, jen.Int().Call(p.value(in.Args[0])))
	case kir.Bytes:
		return p.memory("uint8", in.Addr, jen.Id("l"))
	case kir.Halves, kir.Shorts:
		return p.memory("uint16", in.Addr, jen.Lit(2).Op("*").Id("l"))
	}
	return p.memory("uint32", in.Addr, jen.Lit(4).Op("*").Id("l"))
}

func eachLane(body ...jen.Code) jen.Code {
	return jen.For(jen.Id("l").Op(":=").Range().Qual(Lane, "Count")).Block(body...)
}

func (p *printer) body(body []*kir.Inst) (out []jen.Code) {
	var arrays, lanes []jen.Code
	flush := func() {
		if arrays != nil {
			out = append(out, jen.Var().List(arrays...).Qual(Lane, "Vector"))
		}
		if lanes != nil {
			out = append(out, eachLane(lanes...))
		}
		arrays, lanes = nil, nil
	}
	for _, in := range body {
		if in.Op == kir.Prefetch || in.Dst != nil && (!p.read[in.Dst] || in.Dst.Kind == kir.Table) {
			continue
		}
		if !laneByLane(in) {
			flush()
		}
		first := in.Dst != nil && !p.declared[in.Dst]
		if first && p.wide[in.Dst] {
			arrays = append(arrays, name(in.Dst))
		}
		p.declared[in.Dst] = true
		if laneByLane(in) {
			lanes = append(lanes, p.laneStatement(in)...)
		} else {
			flush()
			out = append(out, p.statement(in, first)...)
		}
	}
	flush()
	return out
}

func (p *printer) laneStatement(in *kir.Inst) []jen.Code {
	selected := func(statement jen.Code) jen.Code {
		if in.Mask == nil {
			return statement
		}
		return jen.If(jen.Id("l").Op("<").Add(name(in.Mask))).Block(statement)
	}
	if in.Op == kir.Store {
		x := p.value(in.Args[0])
		switch in.Access {
		case kir.Halves:
			x = jen.Qual(Lane, "ToHalf").Call(x)
		case kir.Shorts:
			x = jen.Uint16().Call(x)
		case kir.Bytes:
			x = jen.Uint8().Call(x)
		}
		return []jen.Code{selected(p.element(in).Op("=").Add(x))}
	}

	var args []jen.Code
	for _, v := range in.Args {
		args = append(args, p.value(v))
	}
	var x jen.Code
	otherwise := jen.Code(jen.Lit(0))
	switch {
	case in.Op == kir.Blend:
		x, otherwise = args[0], args[1]
	case in.Op == kir.Move && p.wide[in.Dst]:
		x = args[0]
	case in.Op != kir.Load:
		x = jen.Qual(Lane, in.Op.LaneFunc()).Call(args...)
	case in.Access == kir.Indexed:
		x = p.value(in.Args[0]).Index(p.element(in))
	case in.Access == kir.Halves:
		x = jen.Qual(Lane, "FromHalf").Call(p.element(in))
	case in.Access == kir.Shorts || in.Access == kir.Bytes:
		x = jen.Uint32().Call(p.element(in))
	default:
		x = p.element(in)
	}
	define := map[bool]string{false: ":=", true: "="}[p.wide[in.Dst]]
	if in.Mask == nil {
		return []jen.Code{p.value(in.Dst).Op(define).Add(x)}
	}
	return []jen.Code{p.value(in.Dst).Op(define).Uint32().Call(otherwise), selected(p.value(in.Dst).Op("=").Add(x))}
}

var integerOps = map[kir.Op]string{kir.IntAdd: "+", kir.IntShr: ">>", kir.IntAnd: "&"}

func (p *printer) statement(in *kir.Inst, first bool) []jen.Code {
	var s jen.Code
	switch {
	case in.Op == kir.Repeat:
		s = jen.For(jen.Range().Add(p.value(in.Args[0]))).Block(p.body(in.Body)...)
	case in.Op == kir.If:
		s = jen.If(p.value(in.Args[0]).Op("!=").Lit(0)).Block(p.body(in.Body)...)
	case in.Op == kir.Reduce:
		total := jen.Qual(Lane, "Reduce").Call(jen.Qual(Lane, in.Fold.LaneFunc()), name(in.Args[0]))
		return []jen.Code{name(in.Dst).Index(jen.Lit(0)).Op("=").Add(total), eachLane(p.value(in.Dst).Op("=").Add(name(in.Dst)).Index(jen.Lit(0)))}
	case in.Op == kir.Store && in.Access == kir.OneShort:
		s = p.memory("uint16", in.Addr).Op("=").Uint16().Call(name(in.Args[0]).Index(jen.Lit(0)))
	case in.Op == kir.Store:
		s = p.memory("uint32", in.Addr).Op("=").Add(name(in.Args[0])).Index(jen.Lit(0))
	case in.Op == kir.IntLoad:
		s = name(in.Dst).Op(":=").Add(p.memory("int", in.Addr))
	case len(in.Args) == 1:
		s = name(in.Dst).Op(":=").Add(p.value(in.Args[0]))
	case first:
		s = name(in.Dst).Op(":=").Add(p.value(in.Args[0])).Op(integerOps[in.Op]).Add(p.value(in.Args[1]))
	case in.Args[1].Kind == kir.IntImm && in.Args[1].Imm == 0:
		return nil
	default:
		s = name(in.Dst).Op("+=").Add(p.value(in.Args[1]))
	}
	return []jen.Code{s}
}
