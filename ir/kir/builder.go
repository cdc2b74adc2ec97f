package kir

// A Builder appends instructions to a function.
type Builder struct {
	body   []*Inst
	values int
}

// Func ends the function.
func (b *Builder) Func(name, doc string) *Func { return &Func{Name: name, Doc: doc, Body: b.body} }

func (b *Builder) emit(kind Kind, in *Inst) *Value {
	b.values++
	in.Dst = &Value{Kind: kind, ID: b.values}
	b.body = append(b.body, in)
	return in.Dst
}

// Const is a vector with the same bits in every lane.
func (b *Builder) Const(bits uint32) *Value { return &Value{Kind: Splat, Imm: int(bits)} }

// Table is a constant array.
func (b *Builder) Table(words []uint32) *Value { return &Value{Kind: Table, Words: words} }

// Pin keeps a constant, or a table of 16 bytes, in a register.
func (b *Builder) Pin(constant *Value) *Value {
	pinned := b.Do(Move, constant)
	if constant.Kind == Table {
		pinned.Kind, pinned.Words = Table, constant.Words
	}
	return pinned
}

// Imm is a constant integer.
func (b *Builder) Imm(n int) *Value { return &Value{Kind: IntImm, Imm: n} }

// Arg is one of the kernel's arguments. Reading it takes no register.
func (b *Builder) Arg(index int) *Value { return &Value{Kind: Arg, Imm: index} }

// Do applies a lane-by-lane or an integer op.
func (b *Builder) Do(op Op, args ...*Value) *Value {
	if op >= IntMove {
		return b.emit(Int, &Inst{Op: op, Args: args})
	}
	return b.emit(Vector, &Inst{Op: op, Args: args})
}

// Var starts a variable.
func (b *Builder) Var(initial *Value) *Value {
	move := Move
	if initial.Kind >= Int {
		move = IntMove
	}
	v := b.Do(move, initial)
	v.Variable = true
	return v
}

// Set assigns to a vector variable. The caller must not use x afterwards: if the last instruction
// made it, that instruction writes the variable instead.
func (b *Builder) Set(variable, x *Value) {
	if n := len(b.body); n > 0 && b.body[n-1].Dst == x && !x.Variable {
		b.body[n-1].Dst = variable
		return
	}
	b.body = append(b.body, &Inst{Op: Move, Dst: variable, Args: []*Value{x}})
}

// Advance adds to an integer variable.
func (b *Builder) Advance(variable, by *Value) {
	b.body = append(b.body, &Inst{Op: IntAdd, Dst: variable, Args: []*Value{variable, by}})
}

// Load reads a whole vector.
func (b *Builder) Load(how Access, from Addr) *Value {
	return b.emit(Vector, &Inst{Op: Load, Access: how, Addr: from})
}

// LoadInt reads an integer.
func (b *Builder) LoadInt(from Addr) *Value { return b.emit(Int, &Inst{Op: IntLoad, Addr: from}) }

// Store writes a whole vector.
func (b *Builder) Store(how Access, to Addr, x *Value) {
	b.body = append(b.body, &Inst{Op: Store, Access: how, Addr: to, Args: []*Value{x}})
}

// Gather reads a word for each lane, at its byte offset from the address.
func (b *Builder) Gather(from Addr, offsets *Value) *Value {
	return b.emit(Vector, &Inst{Op: Load, Access: Scattered, Addr: from, Args: []*Value{offsets}})
}

// Lookup reads the entry of a table that each lane's word at the address picks.
func (b *Builder) Lookup(table *Value, indices Addr) *Value {
	return b.emit(Vector, &Inst{Op: Load, Access: Indexed, Addr: indices, Args: []*Value{table}})
}

// Mask selects the first n lanes, or all of them if there are fewer.
func (b *Builder) Mask(n *Value) *Value {
	return b.emit(Mask, &Inst{Op: MakeMask, Args: []*Value{n}})
}

// LoadMasked reads words. A nil mask stands for all lanes, here and below.
func (b *Builder) LoadMasked(from Addr, mask *Value) *Value {
	return b.emit(Vector, &Inst{Op: Load, Addr: from, Mask: mask})
}

// StoreMasked writes words.
func (b *Builder) StoreMasked(to Addr, x, mask *Value) {
	b.body = append(b.body, &Inst{Op: Store, Addr: to, Args: []*Value{x}, Mask: mask})
}

// Blend is x in the lanes of mask and otherwise in the rest.
func (b *Builder) Blend(mask, x, otherwise *Value) *Value {
	if mask == nil {
		return x
	}
	return b.emit(Vector, &Inst{Op: Blend, Args: []*Value{x, otherwise}, Mask: mask})
}

// Prefetch hints that an address will be read. It never faults.
func (b *Builder) Prefetch(at Addr) { b.body = append(b.body, &Inst{Op: Prefetch, Addr: at}) }

// Reduce folds the lanes of x in the order of lane.Reduce.
func (b *Builder) Reduce(fold Op, x *Value) *Value {
	return b.emit(Vector, &Inst{Op: Reduce, Fold: fold, Args: []*Value{x}})
}

// Repeat runs body count times, which may be none.
func (b *Builder) Repeat(count *Value, body func()) {
	if count.Kind == IntImm && count.Imm == 1 {
		body()
		return
	}
	b.nest(Repeat, count, body)
}

// If runs body unless n is zero.
func (b *Builder) If(n *Value, body func()) { b.nest(If, n, body) }

func (b *Builder) nest(op Op, n *Value, body func()) {
	outer := b.body
	b.body = nil
	body()
	b.body = append(outer, &Inst{Op: op, Args: []*Value{n}, Body: b.body})
}
