package jinja

import (
	"math"
	"math/big"
	"strings"
	"unicode/utf8"
)

// getAttr is owner.name: an attribute if there is one, else an item. So tool.items is a method
// even when tool has the key "items".
func (r *renderer) getAttr(owner Value, name *Text) Value {
	if v, ok := r.attr(owner, name.s); ok {
		return v
	}
	if d, ok := owner.(*Dict); ok {
		if v, ok := d.get(name.s); ok {
			return v
		}
	}
	return r.missing(owner, name)
}

// getItem is owner[key]: an item if there is one, else an attribute.
func (r *renderer) getItem(owner, key Value) Value {
	if v, ok := r.item(owner, key); ok {
		return v
	}
	if name, ok := key.(*Text); ok {
		if v, ok := r.attr(owner, name.s); ok {
			return v
		}
	}
	return r.missing(owner, key)
}

func (r *renderer) missing(owner, key Value) Value {
	r.require(owner)
	r.step(2)
	return &undefined{name: key, owner: typeName(owner)}
}

func (r *renderer) item(owner, key Value) (Value, bool) {
	if d, ok := owner.(*Dict); ok {
		if !r.hashable(key) {
			return nil, false
		}
		return d.get(r.hashKey(key))
	}
	i, ok := numeric(key).(int)
	n, _ := size(owner)
	if i < 0 {
		i += n
	}
	if !ok || i < 0 || i >= n {
		return nil, false
	}
	switch owner := owner.(type) {
	case *List:
		return owner.items[i], !owner.isView()
	case span:
		return owner.at(i), true
	case *Text:
		at := r.offset(owner, i)
		_, width := utf8.DecodeRuneInString(owner.s[at:])
		return r.cut(owner, at, at+width), true
	}
	return nil, false
}

var unsafeMethod = &undefined{why: "the sandbox forbids changing a list or dict; build a new one and keep it in a namespace"}

func (r *renderer) attr(owner Value, name string) (Value, bool) {
	r.scan(len(name))
	var methods map[string]function
	switch owner := owner.(type) {
	case *Dict:
		methods = dictMethods
	case *Text:
		methods = stringMethods
	case *List:
		switch {
		case owner.kind == groupOf && name == "grouper":
			return owner.items[0], true
		case owner.kind == groupOf && name == "list":
			return owner.items[1], true
		case owner.kind == listOf:
			methods = listMethods
		case owner.isTuple():
			methods = sequenceMethods
		}
	case span:
		if v, ok := map[string]int{"start": owner.start, "stop": owner.stop, "step": owner.step}[name]; ok {
			return v, true
		}
		methods = sequenceMethods
	case *namespace:
		v, ok := owner.fields.get(name)
		return v, ok && !strings.HasPrefix(name, "_") // the sandbox hides such names
	case *loop:
		return owner.attr(r, name)
	case *macro:
		return owner.attr(name)
	case *cycler:
		return owner.attr(r, name)
	case bool, int, *big.Int, float64:
		switch name {
		case "real", "imag", "numerator", "denominator", "conjugate", "bit_length", "bit_count",
			"to_bytes", "from_bytes", "as_integer_ratio", "is_integer", "hex", "fromhex":
			r.unsupported("the attribute " + name + " of a number")
		}
	}
	run, ok := methods[name]
	if !ok {
		return nil, false
	}
	if run == nil {
		return unsafeMethod, true
	}
	return r.method(name, owner, run), true
}

// integer reads an index or a count. Huge ones are cut down to where arithmetic on them is safe.
func (r *renderer) integer(v Value, user string) int {
	const huge = math.MaxInt / 4
	switch v := numeric(v).(type) {
	case int:
		return min(max(v, -huge), huge)
	case *big.Int:
		return v.Sign() * huge
	}
	r.wrongType(v, user, "an integer")
	return 0
}

// positions returns what a slice picks from n items.
func (r *renderer) positions(n int, start, stop, step Value) span {
	s := span{0, n, 1}
	if step != nil {
		s.step = r.integer(step, "a slice")
	}
	if s.step == 0 {
		r.fail("the step of a slice is 0; use another")
	}
	lo, hi := 0, n
	if s.step < 0 {
		lo, hi = -1, n-1
		s.start, s.stop = hi, lo
	}
	bound := func(v Value, fallback int) int {
		if v == nil {
			return fallback
		}
		i := r.integer(v, "a slice")
		if i < 0 {
			i += n
		}
		return min(max(i, lo), hi)
	}
	s.start, s.stop = bound(start, s.start), bound(stop, s.stop)
	return s
}

func (r *renderer) slice(owner, start, stop, step Value) Value {
	n, _ := size(owner)
	s := r.positions(n, start, stop, step)
	count := s.len()
	switch owner := owner.(type) {
	case span:
		first, end := r.binary("*", s.start, owner.step), r.binary("*", s.stop, owner.step)
		return r.span(r.binary("+", owner.start, first), r.binary("+", owner.start, end), r.binary("*", owner.step, s.step))
	case *Text:
		if s.step == 1 {
			return r.cut(owner, r.offset(owner, s.start), r.offset(owner, s.start+count))
		}
		return r.pick(owner, s)
	case *List:
		if owner.isView() {
			break
		}
		if s.step == 1 {
			r.step(2)
			return &List{items: owner.items[s.start : s.start+count], kind: owner.plainKind()}
		}
		return r.list(owner.plainKind(), r.drain(r.counted(count, func(i int) Value { return owner.items[s.at(i)] }))...)
	}
	r.wrongType(owner, "a slice", "a list or a string")
	return nil
}

// pick returns the characters of t at the positions s.
func (r *renderer) pick(t *Text, s span) *Text {
	r.walk(len(t.s) + 2*s.len())
	r.allocate(4 * t.chars)
	starts := make([]int32, 0, t.chars+1)
	for at := range t.s {
		starts = append(starts, int32(at))
	}
	starts = append(starts, int32(len(t.s)))
	b := r.builder()
	for i := range s.len() {
		b.writePart(t, int(starts[s.at(i)]), int(starts[s.at(i)+1]))
	}
	return b.done().withMarkup(t.markup)
}
