package asm

import (
	"fmt"
	"slices"

	"github.com/sinter/sinter/ir/kir"
	"github.com/sinter/sinter/ir/kir/lane"
)

// encoding is the instruction for a lane op with one or two operands.
type encoding struct {
	vex, evex   string // evex is given where it differs
	commutative bool
	words       bool // its elements are 32 bits, so with EVEX it can broadcast from memory
}

var encodings = map[kir.Op]encoding{
	kir.FAdd:      {"VADDPS", "", true, true},
	kir.FSub:      {"VSUBPS", "", false, true},
	kir.FMul:      {"VMULPS", "", true, true},
	kir.FDiv:      {"VDIVPS", "", false, true},
	kir.FMin:      {"VMINPS", "", false, true},
	kir.FMax:      {"VMAXPS", "", false, true},
	kir.FSqrt:     {"VSQRTPS", "", false, true},
	kir.ToFloat:   {"VCVTDQ2PS", "", false, true},
	kir.ToInt:     {"VCVTPS2DQ", "", false, true},
	kir.Add:       {"VPADDD", "", true, true},
	kir.Sub:       {"VPSUBD", "", false, true},
	kir.Mul:       {"VPMULLD", "", true, true},
	kir.And:       {"VPAND", "VPANDD", true, true},
	kir.Or:        {"VPOR", "VPORD", true, true},
	kir.Xor:       {"VPXOR", "VPXORD", true, true},
	kir.Shl:       {"VPSLLVD", "", false, true},
	kir.Shr:       {"VPSRLVD", "", false, true},
	kir.AddPairs:  {"VPADDW", "", true, false},
	kir.MulPairs:  {"VPMADDWD", "", true, false},
	kir.MulBytes:  {"VPMADDUBSW", "", false, false},
	kir.SignBytes: {"VPSIGNB", "", false, false},

	kir.LookupBytes: {"VPSHUFB", "", false, false},
}

var (
	constantShifts = map[kir.Op]string{kir.Shl: "VPSLLD", kir.Shr: "VPSRLD", kir.Sar: "VPSRAD", kir.SarPairs: "VPSRAW"}
	accumulations  = map[kir.Op]string{kir.FMA: "VFMADD231PS", kir.DotBytes: "VPDPBUSD", kir.DotPairs: "VPDPWSSD"}
	integerOps     = map[kir.Op]string{kir.IntAdd: "ADDQ", kir.IntShr: "SHRQ", kir.IntAnd: "ANDQ"}
)

// selector turns kernel IR into instructions on virtual registers.
type selector struct {
	*File
	code   []instruction
	args   *register
	places map[*kir.Value][]operand // one for each part; a vector that is the same in all parts repeats it
	folded map[*kir.Inst]bool
	labels int
}

func newSelector(f *File, fn *kir.Func) *selector {
	s := &selector{File: f, args: &register{}, places: map[*kir.Value][]operand{}, folded: foldableLoads(fn.Body)}
	s.emit("MOVQ", operand{text: "args+0(FP)"}, operand{reg: s.args})
	return s
}

// foldableLoads finds the loads that can be a memory operand of their only user: nothing between
// the two writes memory or moves a pointer.
func foldableLoads(body []*kir.Inst) map[*kir.Inst]bool {
	uses, folded := map[*kir.Value]int{}, map[*kir.Inst]bool{}
	kir.Walk(body, func(in *kir.Inst) {
		for _, v := range in.Reads() {
			uses[v]++
		}
	})
	pending := map[*kir.Value]*kir.Inst{}
	var visit func(body []*kir.Inst)
	visit = func(body []*kir.Inst) {
		for _, in := range body {
			for _, v := range in.Args {
				folded[pending[v]] = true
			}
			if in.Op == kir.Store || in.Op >= kir.IntMove {
				clear(pending)
				visit(in.Body)
				clear(pending)
			} else if in.Op == kir.Load && in.Mask == nil && uses[in.Dst] == 1 && !in.Dst.Variable {
				pending[in.Dst] = in
			}
		}
	}
	visit(body)
	return folded
}

func (s *selector) emit(op string, operands ...operand) {
	if slices.ContainsFunc(operands, func(o operand) bool { return o.broadcast }) && op != "VPBROADCASTD" {
		op += ".BCST"
	}
	s.code = append(s.code, instruction{op: op, operands: operands})
}

func imm(n int) operand { return operand{text: fmt.Sprint("$", n)} }
func vector() operand   { return operand{reg: &register{vector: true}} }
func general() operand  { return operand{reg: &register{}} }

func (s *selector) name(op kir.Op) string {
	if e := encodings[op]; s.target.evex() && e.evex != "" {
		return e.evex
	}
	return encodings[op].vex
}

// symbol is a table of words in read-only memory.
func (s *selector) symbol(name string, offset int, words ...uint32) operand {
	s.data[name] = words
	return operand{text: fmt.Sprintf("%s<>+%d(SB)", name, offset), memory: true}
}

func (s *selector) constant(bits uint32) operand {
	words := 8
	if s.target.evex() {
		words = 2
	}
	o := s.symbol(fmt.Sprintf("c%08x", bits), 0, slices.Repeat([]uint32{bits}, words)...)
	o.broadcast, o.zero = s.target.evex(), bits == 0
	return o
}

// at is where one part of a value is.
func (s *selector) at(v *kir.Value, part int) operand {
	switch v.Kind {
	case kir.Splat:
		return s.constant(uint32(v.Imm))
	case kir.Table:
		if s.places[v] == nil { // a shuffle wants its table in each 128 bits
			return s.symbol(v.Symbol(), 0, slices.Repeat(v.Words, lane.Count/s.target.parts/len(v.Words))...)
		}
	case kir.IntImm:
		return imm(v.Imm)
	case kir.Arg:
		return operand{base: s.args, offset: 8 * v.Imm, memory: true}
	}
	if s.places[v] == nil {
		for range s.target.parts {
			s.places[v] = append(s.places[v], operand{reg: &register{vector: v.Kind != kir.Int}})
		}
	}
	return s.places[v][part]
}

func (s *selector) same(v *kir.Value, o operand) {
	s.places[v] = slices.Repeat([]operand{o}, s.target.parts)
}

func (s *selector) move(from, to operand) {
	switch {
	case from.zero:
		s.emit(s.name(kir.Xor), to, to, to)
	case from.broadcast:
		s.emit("VPBROADCASTD", from, to)
	case from.memory:
		s.emit("VMOVUPS", from, to)
	default:
		s.emit("VMOVAPS", from, to)
	}
}

func (s *selector) inRegister(o operand) operand {
	if !o.memory {
		return o
	}
	r := vector()
	s.move(o, r)
	return r
}

func (s *selector) address(a kir.Addr, offset int) operand {
	o := operand{base: s.at(a.Base, 0).reg, offset: a.Offset + offset, memory: true}
	if a.Index != nil {
		o.index = s.at(a.Index, 0).reg
	}
	return o
}

func (s *selector) body(body []*kir.Inst) {
	for _, in := range body {
		switch {
		case in.Op == kir.Repeat || in.Op == kir.If:
			s.loop(in)
		case in.Op >= kir.IntMove:
			s.integer(in)
		case in.Op == kir.Load:
			s.load(in)
		case in.Op == kir.Store:
			s.store(in)
		case in.Op == kir.Prefetch:
			s.emit("PREFETCHT1", s.address(in.Addr, 0)) // T0 would take the first-level cache's few miss buffers from the loads
		case in.Op == kir.Reduce:
			s.reduce(in)
		case in.Op == kir.MakeMask:
			s.mask(in)
		case in.Op == kir.Move && (in.Args[0].Kind == kir.Splat || in.Args[0].Kind == kir.Table) && !in.Dst.Variable:
			s.same(in.Dst, s.inRegister(s.at(in.Args[0], 0)))
		default:
			for part := range s.target.parts {
				s.laneOp(in, part)
			}
		}
	}
}

func (s *selector) loop(in *kir.Inst) {
	s.labels++
	top, done := fmt.Sprint("loop", s.labels), fmt.Sprint("done", s.labels)
	count := s.at(in.Args[0], 0)
	if in.Op == kir.Repeat {
		count = general()
		s.emit("MOVQ", s.at(in.Args[0], 0), count)
	}
	if in.Args[0].Kind != kir.IntImm {
		s.emit("TESTQ", count, count)
		s.emit("JZ", operand{text: done})
	}
	start := len(s.code)
	if in.Op == kir.Repeat {
		s.emit(top + ":")
	}
	s.body(in.Body)
	if in.Op == kir.Repeat {
		s.emit("DECQ", count)
		s.code = append(s.code, instruction{op: "JNZ", operands: []operand{{text: top}}, loopFrom: start})
	}
	if in.Args[0].Kind != kir.IntImm {
		s.emit(done + ":")
	}
}

func (s *selector) integer(in *kir.Inst) {
	dst := s.at(in.Dst, 0)
	if in.Op == kir.IntLoad {
		s.emit("MOVQ", s.address(in.Addr, 0), dst)
		return
	}
	s.emit("MOVQ", s.at(in.Args[0], 0), dst)
	if in.Op != kir.IntMove && s.at(in.Args[1], 0) != imm(0) {
		s.emit(integerOps[in.Op], s.at(in.Args[1], 0), dst)
	}
}

func (s *selector) laneOp(in *kir.Inst, part int) {
	var args []operand
	immediate := in.Op == kir.Twice || constantShifts[in.Op] != "" && in.Args[1].Kind == kir.Splat
	for i, v := range in.Args {
		if i == 0 || !immediate {
			args = append(args, s.at(v, part))
		}
	}
	dst, e := s.at(in.Dst, part), encodings[in.Op]
	switch {
	case in.Op == kir.Move:
		s.move(args[0], dst)
	case in.Op == kir.IfLess:
		s.choose(s.less(args[0], args[1]), args[2], args[3], dst)
	case in.Op == kir.Blend:
		s.choose(s.maskAt(in.Mask, part), args[0], args[1], dst)
	case in.Op == kir.AndOr && s.target.evex():
		const andOr = 0xf8 // the truth table of dst | a&b
		a := s.inRegister(args[0])
		s.move(args[2], dst)
		s.emit("VPTERNLOGD", imm(andOr), args[1], a, dst)
	case in.Op == kir.AndOr:
		both := vector()
		s.emit("VPAND", args[1], s.inRegister(args[0]), both)
		s.emit("VPOR", args[2], both, dst)
	case in.Op == kir.Twice:
		var bytes []uint32 // for each lane, which bytes of its 128 bits it takes
		for l := range lane.Count {
			bytes = append(bytes, 0x01000100+0x01010101*uint32(4*(l%4)+2*in.Args[1].Imm))
		}
		s.emit("VPSHUFB", s.symbol(fmt.Sprint("twice", in.Args[1].Imm), 0, bytes...), s.inRegister(args[0]), dst)
	case accumulations[in.Op] != "":
		s.accumulate(in.Op, args[0], args[1], args[2], dst)
	case immediate:
		if !s.target.evex() || args[0].broadcast {
			args[0] = s.inRegister(args[0])
		}
		s.emit(constantShifts[in.Op], imm(in.Args[1].Imm), args[0], dst)
	case len(args) == 1:
		s.emit(e.vex, args[0], dst)
	default:
		a, b := args[0], args[1]
		if a.memory && !b.memory && e.commutative {
			a, b = b, a
		}
		if b.broadcast && !e.words {
			b = s.inRegister(b)
		}
		s.emit(s.name(in.Op), b, s.inRegister(a), dst)
	}
}

// accumulate computes a*b + c with instructions that overwrite one of their operands.
func (s *selector) accumulate(op kir.Op, a, b, c, dst operand) {
	if op != kir.DotBytes && (a.memory && !b.memory || b == dst) {
		a, b = b, a
	}
	if op == kir.FMA && c != dst && (a == dst || c.memory && !b.memory) {
		b = s.inRegister(b)
		s.move(a, dst)
		s.emit("VFMADD213PS", c, b, dst)
		return
	}
	a = s.inRegister(a)
	s.move(c, dst)
	s.emit(accumulations[op], b, a, dst)
}

// With EVEX, K1 holds the live kir.Mask and K2 a comparison. Without, a mask is a vector.
var (
	laneMask   = operand{text: "K1"}
	comparison = operand{text: "K2"}
)

func (s *selector) maskAt(mask *kir.Value, part int) operand {
	if s.target.evex() {
		return laneMask
	}
	return s.at(mask, part)
}

func (s *selector) mask(in *kir.Inst) {
	n := vector()
	s.emit("VMOVQ", s.at(in.Args[0], 0), n.low("X"))
	s.emit("VPBROADCASTD", n.low("X"), n)
	var counting []uint32
	for i := range lane.Count {
		counting = append(counting, uint32(i))
	}
	for part := range s.target.parts {
		s.emit("VPCMPGTD", s.symbol("counting", 32*part, counting...), n, s.maskAt(in.Dst, part))
	}
}

func (s *selector) less(a, b operand) operand {
	result := comparison
	if !s.target.evex() {
		result = vector()
	}
	const lessThan = 0x11 // false for NaN, and quiet
	s.emit("VCMPPS", imm(lessThan), b, s.inRegister(a), result)
	return result
}

func (s *selector) choose(mask, then, otherwise, dst operand) {
	if s.target.evex() {
		s.emit("VBLENDMPS", then, s.inRegister(otherwise), mask, dst)
	} else {
		s.emit("VBLENDVPS", mask, then, s.inRegister(otherwise), dst)
	}
}

func (s *selector) reduce(in *kir.Inst) {
	op, total := s.name(in.Fold), vector()
	fold := func(shuffle string, order int, sources int) {
		other := vector()
		s.emit(shuffle, append(append([]operand{imm(order)}, slices.Repeat([]operand{total}, sources)...), other)...)
		s.emit(op, other, total, total)
	}
	if s.target.evex() {
		s.move(s.at(in.Args[0], 0), total)
		fold("VSHUFF32X4", 0x4e, 2)
		fold("VSHUFF32X4", 0xb1, 2)
	} else {
		s.emit(op, s.at(in.Args[0], 1), s.inRegister(s.at(in.Args[0], 0)), total)
		fold("VPERM2F128", 1, 2)
	}
	fold("VPERMILPS", 0x4e, 1)
	fold("VPERMILPS", 0xb1, 1)
	s.emit("VPBROADCASTD", total.low("X"), total)
	s.same(in.Dst, total)
}
