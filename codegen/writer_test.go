package codegen_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	mostElements = 700 // in a value, which keeps the evaluator quick
	tame         = 16  // no value is larger, so no product overflows
)

// variable is what the writer knows of a value.
type variable struct {
	name     string
	axes     []string
	bound    float64
	fixed    bool
	stateful bool // it depends on a state
	heavy    bool // it does so through a matrix or attention, so no state may take it
	used     bool
}

// writer makes a random well-typed definition in which every value reaches the logits.
type writer struct {
	*rand.Rand
	text    strings.Builder
	sizes   map[string]int
	visible []*variable
	states  []*variable // of the current body
	x       *variable
	names   int
	kinds   []func() // of statements. Some are left out of each definition, so that the rest meet more often.
}

var (
	plainAxes = []string{"a", "b", "c", "e", "one", "two", "wide"}
	mixParts  = [][]string{{"a", "b"}, {"a", "c"}, {"e"}}
)

func oneOf[T any](w *writer, items ...T) T { return items[w.IntN(len(items))] }

func without(axes []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(axes), func(a string) bool { return slices.Contains(drop, a) })
}

func both(x, y []string) []string { return slices.Concat(x, without(y, x...)) }

func spaced(axes []string) string { return strings.Join(axes, " ") }

func randomDefinition(seed uint64) string {
	w := &writer{Rand: rand.New(rand.NewPCG(seed, 0))}
	w.sizes = map[string]int{
		"d": oneOf(w, 32, 32, 19), "a": oneOf(w, 2, 3), "b": oneOf(w, 3, 4, 16), "c": oneOf(w, 1, 5, 17), "e": oneOf(w, 2, 7, 20),
		"one": 1, "two": 2, "wide": oneOf(w, 32, 67), "tap": oneOf(w, 1, 2, 4), "rot": oneOf(w, 1, 2, 8),
		"expert": oneOf(w, 3, 9), "pick": oneOf(w, 1, 2, 3),
	}
	for _, name := range append([]string{"d", "tap", "rot", "expert", "pick"}, plainAxes...) {
		w.line("axis %s = %d", name, w.sizes[name])
	}
	w.line("axis mix = a b | a c | e")
	for _, part := range mixParts {
		w.sizes["mix"] += w.size(part)
	}
	w.line("x = @token_embd[vocab=token, d]")
	w.x = &variable{name: "x", axes: []string{"d"}, bound: 2}
	w.visible = []*variable{w.x}

	w.kinds = []func(){w.unary, w.binary, w.matmul}
	for _, kind := range []func(){w.binary, w.reduction, w.constant, w.split, w.split, w.join, w.rotate, w.delay, w.attend, w.state, w.state, w.choose, w.stack} {
		if w.IntN(2) == 0 {
			w.kinds = append(w.kinds, kind)
		}
	}
	w.kinds = append(w.kinds, slices.Repeat([]func(){w.update}, w.IntN(5))...)
	length := 2 + w.IntN(18)
	if w.IntN(3) == 0 {
		w.statements(length)
	} else {
		w.statements(w.IntN(length))
		w.loop(length)
		w.statements(w.IntN(length))
	}
	w.sink(w.visible)
	w.line("logits = @output[vocab, d](x)")
	w.line(oneOf(w, "", "", "logits = tanh(logits / 3) * 3", "logits -= peak(logits, vocab)", "logits += sum(past(logits, tap), tap)", "logits += pos"))
	return w.text.String()
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(&w.text, format+"\n", args...) }

func (w *writer) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *writer) size(axes []string) int {
	n := 1
	for _, a := range axes {
		n *= w.sizes[a]
	}
	return n
}

func (w *writer) shuffled(axes []string) []string {
	axes = slices.Clone(axes)
	w.Shuffle(len(axes), func(i, j int) { axes[i], axes[j] = axes[j], axes[i] })
	return axes
}

// someAxes prefers those of a recent value, so that values meet.
func (w *writer) someAxes() []string {
	for {
		axes := w.shuffled(append([]string{"mix"}, plainAxes...))[:1+w.IntN(3)]
		if w.IntN(2) == 0 {
			axes = both(w.visible[len(w.visible)-1].axes, axes[:w.IntN(2)])
		}
		if len(axes) > 0 && w.size(axes) <= mostElements {
			return oneOf(w, axes, axes, w.shuffled(axes))
		}
	}
}

// pick prefers recent values. It gives nil if none will do.
func (w *writer) pick(ok func(*variable) bool) *variable {
	able := slices.DeleteFunc(slices.Clone(w.visible), func(v *variable) bool { return !ok(v) })
	if len(able) == 0 {
		return nil
	}
	return able[max(w.IntN(len(able)), w.IntN(len(able)))]
}

func anyValue(*variable) bool { return true }

func derived(text string, axes []string, bound float64, from ...*variable) *variable {
	v := &variable{name: text, axes: axes, bound: bound, fixed: true}
	for _, u := range from {
		u.used, v.fixed, v.stateful, v.heavy = true, v.fixed && u.fixed, v.stateful || u.stateful, v.heavy || u.heavy
	}
	if bound > tame {
		v.name, v.bound = "sin("+text+")", 1
	}
	return v
}

func (w *writer) define(v *variable) {
	name := w.name("v")
	w.line("%s = %s", name, v.name)
	named := *v
	named.name, named.used = name, false
	w.visible = append(w.visible, &named)
}

func (w *writer) weight(axes []string) *variable {
	return &variable{name: fmt.Sprintf("@%s[%s]", w.name("w"), spaced(axes)), axes: axes, bound: 2, fixed: true}
}

func (w *writer) project(v *variable, axes []string) *variable {
	if len(v.axes) == 0 {
		return w.combine(v, w.weight(axes))
	}
	out := derived(fmt.Sprintf("@%s[%s, %s](%s)", w.name("m"), spaced(axes), spaced(w.shuffled(v.axes)), v.name), axes, 2*v.bound, v)
	out.fixed, out.heavy = false, out.stateful
	return out
}

func (w *writer) combine(u, v *variable) *variable {
	if w.IntN(2) == 0 {
		u, v = v, u
	}
	form := oneOf(w, "(%s + %s)", "(%s - %s)", "(%s * %s)", "(%s * %s)", "(%s / (abs(%s) + 1))", "(min(%s, 0.9) + max(%s, -0.9))")
	return derived(fmt.Sprintf(form, u.name, v.name), both(u.axes, v.axes), max(u.bound+v.bound, u.bound*v.bound), u, v)
}

func (w *writer) reduce(v *variable, over []string) *variable {
	if len(over) == 0 {
		return v
	}
	text := fmt.Sprintf("%s(%s, %s)", oneOf(w, "sum", "sum", "peak"), v.name, strings.Join(over, ", "))
	return derived(text, without(v.axes, over...), v.bound*float64(w.size(over)), v)
}

// within folds away the axes that are not among these.
func (w *writer) within(v *variable, axes []string) *variable {
	return w.reduce(v, without(v.axes, axes...))
}

// exactly gives a value that depends on the token and has these axes, in some order.
func (w *writer) exactly(axes []string) *variable {
	v := w.pick(func(v *variable) bool { return !v.fixed })
	if w.IntN(2) == 0 {
		return w.project(v, w.shuffled(axes))
	}
	if v = w.within(v, axes); len(v.axes) < len(axes) {
		return w.combine(v, w.weight(w.shuffled(axes)))
	}
	return v
}

func (w *writer) statements(n int) {
	for range n {
		oneOf(w, w.kinds...)()
	}
}

func (w *writer) unary() {
	v := w.pick(anyValue)
	form := oneOf(w, "(-%s)", "abs(%s)", "sqrt(abs(%s))", "rsqrt(abs(%s) + 1)", "exp(-abs(%s))", "log(abs(%s) + 1)",
		"sin(%s)", "cos(%s)", "sigmoid(%s)", "tanh(%s)", "softplus(%s)", "(%s * 1)", "(0.5 - %s)", "%s", "(%s * cos(2))")
	w.define(derived(fmt.Sprintf(form, v.name), v.axes, v.bound+1, v))
}

func (w *writer) binary() {
	u := w.pick(anyValue)
	v := w.pick(func(v *variable) bool { return w.size(both(u.axes, v.axes)) <= max(mostElements, w.size(u.axes)) })
	if len(u.axes) > 0 && w.IntN(4) == 0 {
		v = w.weight(w.shuffled(u.axes)[w.IntN(len(u.axes)):])
	}
	w.define(w.combine(u, v))
}

func (w *writer) reduction() {
	v := w.pick(func(v *variable) bool { return len(v.axes) > 0 })
	w.define(w.reduce(v, w.shuffled(v.axes)[:1+w.IntN(min(2, len(v.axes)))]))
}

func (w *writer) matmul() { w.define(w.project(w.pick(anyValue), w.someAxes())) }

func (w *writer) constant() {
	a := oneOf(w, plainAxes...)
	weight := w.weight(w.someAxes())
	weight.name += " * 1"
	w.define(oneOf(w, weight, &variable{name: "sin(pos)", bound: 1}, &variable{name: "cos(token)", bound: 1},
		&variable{name: "0.25", bound: 1, fixed: true}, &variable{name: "cos(1)", bound: 1, fixed: true},
		&variable{name: "pow(0.9, iota(" + a + "))", axes: []string{a}, bound: 1, fixed: true},
		&variable{name: "@" + w.name("table") + "[vocab=token, " + a + "]", axes: []string{a}, bound: 2}))
}

// cut picks an axis that can be split, and gives the axes of its parts.
func (w *writer) cut() (axis string, parts [][]string) {
	if axis = oneOf(w, "mix", "mix", "two", "a", "one"); axis == "mix" {
		return axis, mixParts
	}
	return axis, make([][]string, w.sizes[axis])
}

func (w *writer) split() {
	axis, parts := w.cut()
	v := w.pick(func(v *variable) bool {
		return slices.Contains(v.axes, axis) && len(without(v.axes, slices.Concat(parts...)...)) == len(v.axes)
	})
	if v == nil {
		v = w.exactly(oneOf(w, []string{axis}, []string{axis, "tap"}))
	}
	var names []string
	for _, part := range parts {
		piece := derived(w.name("v"), both(without(v.axes, axis), part), v.bound, v)
		piece.used = w.IntN(4) == 0 // so never read
		names, w.visible = append(names, piece.name), append(w.visible, piece)
	}
	w.line("%s = split(%s, %s)", strings.Join(names, ", "), v.name, axis)
}

func (w *writer) join() {
	axis, parts := w.cut()
	shared := oneOf(w, nil, []string{"tap"}, without(w.pick(anyValue).axes, axis, "a", "b", "c", "e"))
	if w.size(shared)*w.sizes[axis] > mostElements {
		shared = nil
	}
	text, axes, bound := axis, []string{axis}, 0.0
	var from []*variable
	for _, part := range parts {
		v := w.within(w.pick(anyValue), both(shared, part))
		from, text, axes, bound = append(from, v), text+", "+v.name, both(axes, without(v.axes, part...)), max(bound, v.bound)
	}
	w.define(derived("join("+text+")", axes, bound, from...))
}

func (w *writer) rotate() {
	turns := func(a string) bool { return w.sizes[a] >= 2*w.sizes["rot"] }
	v := w.pick(func(v *variable) bool { return slices.ContainsFunc(v.axes, turns) })
	axes := w.shuffled(v.axes)
	text := fmt.Sprintf("rotate(%s, %s, pos * pow(0.5, iota(rot)), %s)", v.name, axes[slices.IndexFunc(axes, turns)], oneOf(w, "halves", "pairs"))
	w.define(derived(text, v.axes, 2*v.bound, v, &variable{}))
}

func (w *writer) delay() {
	axis := oneOf(w, "tap", "tap", "two")
	v := w.pick(func(v *variable) bool {
		return !v.fixed && !slices.Contains(v.axes, axis) && w.size(v.axes) <= mostElements/2
	})
	window := derived(fmt.Sprintf("past(%s, %s)", v.name, axis), both(v.axes, []string{axis}), v.bound, v)
	if w.IntN(2) == 0 {
		window = w.reduce(w.combine(window, w.weight(w.shuffled(window.axes))), []string{axis})
	}
	w.define(window)
}

func (w *writer) attend() {
	axes := w.shuffled([]string{"b", "c", "e", "wide"})
	heads, group, width, out := oneOf(w, nil, []string{"a"}, []string{"a", "one"}), oneOf(w, nil, []string{"two"}), axes[:1], axes[w.IntN(2):][:1]
	k := w.exactly(both(heads, width))
	v := k
	if out[0] != width[0] || w.IntN(3) > 0 {
		v = w.exactly(both(heads, out))
	}
	q, window := w.exactly(slices.Concat(heads, group, width)), oneOf(w, "all", "all", "1", "5", "130")
	sinks := oneOf(w, "", "", ", 0.5", ", 30")
	if queries := slices.Concat(heads, group); queries != nil && w.IntN(2) == 0 {
		sinks = ", " + w.weight(w.shuffled(queries)).name
	}
	text := fmt.Sprintf("attend(%s * 0.1, past(%s, %s), past(%s, %s), %s%s)", q.name, k.name, window, v.name, window, width[0], sinks)
	result := derived(text, slices.Concat(heads, group, out), v.bound, q, k, v)
	result.heavy = result.stateful
	w.define(result)
}

// choose picks a few indexes, and uses them in some of the ways that there are.
func (w *writer) choose() {
	others := oneOf(w, nil, nil, []string{"a"}, []string{"two", "one"})
	score, name := w.exactly(both(others, []string{"expert"})), w.name("e")
	w.line("%s = top(%s, expert, pick)", name, oneOf(w, score.name, "floor("+score.name+" * 2)")) // the second has ties
	picks := both(others, []string{"pick"})
	for range 1 + w.IntN(3) {
		out := []string{oneOf(w, "b", "c", "wide")}
		var v *variable
		switch x := w.exactly(oneOf(w, []string{"wide"}, []string{"e"}, both(picks, []string{"wide"}))); w.IntN(5) {
		case 0:
			v = derived("sin("+name+")", picks, 1, score)
		case 1:
			from := oneOf(w, score, w.weight(w.shuffled(both(out, []string{"expert"}))), w.combine(score, w.weight(out)))
			v = derived(fmt.Sprintf("take(%s, expert, %s)", from.name, name), both(without(from.axes, "expert"), picks), from.bound, from, score)
		default:
			text := fmt.Sprintf("@%s[expert=%s, %s, %s](%s)", w.name("m"), name, out[0], without(x.axes, picks...)[0], x.name)
			v = derived(text, both(picks, out), 2*x.bound, x, score)
		}
		v.heavy = v.stateful
		w.define(w.reduce(v, []string{"pick"}))
	}
}

func (w *writer) stack() {
	stack, in, out := oneOf(w, []string{"a"}, []string{"one"}, []string{"two", "a"}), oneOf(w, "e", "wide"), oneOf(w, "b", "c")
	x := w.exactly(both(stack[w.IntN(2):], []string{in}))
	v := derived(fmt.Sprintf("@%s[%s, %s, %s](%s)", w.name("m"), spaced(stack), out, in, x.name), both(stack, []string{out}), 2*x.bound, x)
	v.heavy = v.stateful
	w.define(v)
}

func (w *writer) state() {
	s := &variable{name: w.name("S"), axes: w.someAxes(), bound: tame / 2, stateful: true}
	if len(w.states) > 0 && w.IntN(2) == 0 {
		s.axes = oneOf(w, w.states...).axes
	}
	w.line("state %s[%s]", s.name, spaced(s.axes))
	w.visible, w.states = append(w.visible, s), append(w.states, s)
	if w.IntN(2) == 0 {
		w.statements(w.IntN(3))
	}
	w.assign(s)
}

func (w *writer) update() {
	if len(w.states) > 0 {
		w.assign(oneOf(w, w.states...))
	}
}

// assign gives a state or a carried variable its next value.
func (w *writer) assign(to *variable) {
	v := w.pick(func(v *variable) bool { return !v.heavy || !slices.Contains(w.states, to) })
	if v == nil {
		v = w.weight(to.axes)
	}
	v = w.within(v, to.axes)
	v.used, to.stateful, to.heavy = true, to.stateful || v.stateful, to.heavy || v.heavy
	forms := []string{"%[1]s *= sigmoid(%[2]s)", "%[1]s = %[1]s * 0.5 + sin(%[2]s)", "%[1]s = sin(%[1]s + %[2]s)", "%[1]s *= 0.5; %[1]s += cos(%[2]s)"}
	if v.bound <= to.bound {
		forms = append(forms, "%s = %s", "%s = %s")
	}
	if len(v.axes) < len(to.axes) || v.fixed { // a bare copy would lose axes or rows that later lines count on
		forms = forms[:4]
	}
	w.line(oneOf(w, forms...), to.name, v.name)
}

// sink adds to x each value that nothing has read.
func (w *writer) sink(values []*variable) {
	for _, v := range values {
		if v != w.x && (!v.used || slices.Contains(w.states, v) && w.IntN(2) == 0) {
			w.line("x = x * 0.5 + sin(%s)", w.project(v, w.x.axes).name)
			w.x.stateful, w.x.heavy = w.x.stateful || v.stateful, w.x.heavy || v.stateful
		}
	}
}

// block writes statements whose values end with it.
func (w *writer) block(write func()) {
	visible, states := len(w.visible), len(w.states)
	write()
	w.sink(w.visible[visible:])
	w.visible, w.states = w.visible[:visible], w.states[:states]
}

func (w *writer) loop(length int) {
	var carried []*variable
	axes := w.someAxes()
	for range w.IntN(4) {
		v := w.exactly(axes)
		if len(carried) > 0 && w.IntN(3) == 0 {
			v = carried[0]
		}
		w.define(v)
		carried = append(carried, w.visible[len(w.visible)-1])
		carried[len(carried)-1].bound = tame
	}
	w.line("for i in layer {")
	w.line("x += 0.01 * %s", oneOf(w, "i", "1"))
	outer := w.states
	w.states = nil
	w.block(func() {
		w.statements(length / 2)
		if w.IntN(3) == 0 {
			w.line("if i %% 2 == 0 {")
			w.block(func() { w.statements(3) })
			w.line("} else {")
			w.block(func() { w.statements(3) })
			w.line("}")
		}
		for _, v := range carried {
			if other := oneOf(w, carried...); w.IntN(2) == 0 && !v.stateful && !other.stateful {
				w.line("%s, %s = %[2]s, %[1]s", v.name, other.name)
			} else if w.IntN(4) > 0 {
				w.assign(v)
			}
		}
		w.statements(length / 2)
	})
	w.line("}")
	w.states = outer
	for _, v := range append(carried, w.x) {
		v.used, v.stateful, v.heavy = false, true, true
	}
}
