package asm

import "github.com/sinter/sinter/ir/kir"

// partOf is the address of one register's worth of a vector whose lanes take that many bytes in memory.
func (s *selector) partOf(in *kir.Inst, part, laneBytes int) operand {
	return s.address(in.Addr, part*8*laneBytes)
}

func (s *selector) load(in *kir.Inst) {
	if in.Access == kir.OneWord {
		word := s.address(in.Addr, 0)
		word.broadcast = true
		switch {
		case in.Dst.Variable:
			for part := range s.target.parts {
				s.move(word, s.at(in.Dst, part))
			}
		case s.folded[in] && s.target.evex():
			s.same(in.Dst, word)
		default:
			s.same(in.Dst, s.inRegister(word))
		}
		return
	}
	if s.folded[in] && in.Access == kir.Words {
		for part := range s.target.parts {
			s.places[in.Dst] = append(s.places[in.Dst], s.partOf(in, part, 4))
		}
		return
	}
	for part := range s.target.parts {
		switch dst := s.at(in.Dst, part); {
		case in.Access == kir.Halves:
			s.emit("VCVTPH2PS", s.partOf(in, part, 2), dst)
		case in.Access == kir.Shorts:
			s.emit("VPMOVZXWD", s.partOf(in, part, 2), dst)
		case in.Access == kir.Bytes:
			s.emit("VPMOVZXBD", s.partOf(in, part, 1), dst)
		case in.Access == kir.Scattered:
			s.gather(s.address(in.Addr, 0), s.at(in.Args[0], part), dst)
		case in.Mask == nil:
			s.move(s.partOf(in, part, 4), dst)
		case s.target.evex():
			s.emit("VMOVUPS.Z", s.partOf(in, part, 4), laneMask, dst)
		default:
			s.emit("VMASKMOVPS", s.partOf(in, part, 4), s.at(in.Mask, part), dst)
		}
	}
}

func (s *selector) lookup(in *kir.Inst) {
	table := general() // a gather cannot be relative to the program counter
	s.emit("LEAQ", s.symbol(in.Args[0].Symbol(), 0, in.Args[0].Words...), table)
	for part := range s.target.parts {
		s.gather(operand{base: table.reg, scale: 4, memory: true}, s.at(in.Args[1], part), s.at(in.Dst, part))
	}
}

func (s *selector) gather(from, index, dst operand) {
	from.index = s.inRegister(index).reg
	s.emit(s.name(kir.Xor), dst, dst, dst) // it merges into dst, which must also differ from the index
	if s.target.evex() {
		s.emit("KXNORW", comparison, comparison, comparison)
		s.emit("VPGATHERDD", from, comparison, dst)
		return
	}
	all := vector()
	s.emit("VPCMPEQD", all, all, all)
	s.emit("VPGATHERDD", all, from, dst)
}

func (s *selector) store(in *kir.Inst) {
	to := s.address(in.Addr, 0)
	source := func(part int) operand { return s.inRegister(s.at(in.Args[0], part)) }
	switch {
	case in.Access == kir.OneWord:
		s.emit("VMOVSS", source(0).low("X"), to)
	case in.Access == kir.OneShort:
		s.emit("VPEXTRW", imm(0), source(0).low("X"), to)
	case in.Access == kir.Shorts && s.target.evex():
		s.emit("VPMOVDW", source(0), to)
	case in.Access == kir.Bytes && s.target.evex():
		s.emit("VPMOVDB", source(0), to)
	case in.Access == kir.Shorts || in.Access == kir.Bytes:
		s.storeNarrow(in, source(0), source(1))
	default:
		for part := range s.target.parts {
			switch {
			case in.Access == kir.Halves:
				const toNearestEven = 0
				s.emit("VCVTPS2PH", imm(toNearestEven), source(part), s.partOf(in, part, 2))
			case in.Mask == nil:
				s.emit("VMOVUPS", source(part), s.partOf(in, part, 4))
			case s.target.evex():
				s.emit("VMOVUPS", source(part), laneMask, to)
			default:
				s.emit("VMASKMOVPS", source(part), s.at(in.Mask, part), s.partOf(in, part, 4))
			}
		}
	}
}

// storeNarrow truncates with AVX2, whose packs saturate and work within each 128 bits.
func (s *selector) storeNarrow(in *kir.Inst, first, second operand) {
	keep := s.constant(0xffff)
	if in.Access == kir.Bytes {
		keep = s.constant(0xff)
	}
	low, high := vector(), vector()
	s.emit("VPAND", keep, first, low)
	s.emit("VPAND", keep, second, high)
	s.emit("VPACKUSDW", high, low, low)
	s.emit("VPERMQ", imm(0xd8), low, low)
	if in.Access == kir.Bytes {
		s.emit("VEXTRACTI128", imm(1), low, high.low("X"))
		s.emit("VPACKUSWB", high.low("X"), low.low("X"), low.low("X"))
		low = low.low("X")
	}
	s.emit("VMOVUPS", low, s.address(in.Addr, 0))
}
