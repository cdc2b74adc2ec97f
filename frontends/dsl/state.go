package dsl

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

func (w *lowering) openState(t *target, s *scope) {
	if _, taken := s.vars[t.Name]; taken {
		w.fail("%s is already defined", t.Name)
	}
	n := &ir.Node{Op: ir.State}
	w.place(n)
	first := w.body.Define(n, t.Name, ir.Type{Elem: ir.F32, Rows: ir.Tokens, Axes: w.fitting(plainAxes(w.axisList(t.Axes, s)))})
	s.vars[t.Name], w.named[first] = first, true
	s.states = append(s.states, stateVar{t.Name, first})
}

// closeStates ends a scope: the last value of each of its states is what the next token starts with.
func (w *lowering) closeStates(s *scope) {
	for _, state := range s.states {
		last := w.tensor(s.vars[state.name])
		if !last.Axes.Within(state.first.Axes) {
			w.fail("the state %s starts as %s and ends as %s", state.name, state.first.Type, last.Type)
		}
		if last = w.perToken(last, state.first.Axes); last.Is(ir.State) {
			last = w.copyTo(last, last.Axes, ir.Tokens) // its own cell may be overwritten first
		}
		w.body.Nodes = append(w.body.Nodes, &ir.Node{Op: ir.Update, Args: []*ir.Value{state.first, last}})
	}
}

// finishBody puts what must see tokens in order into scans, and no more than that.
func (w *lowering) finishBody() {
	w.body.Tidy()
	for _, op := range []ir.Op{ir.State, ir.Recent} {
		for {
			i := slices.IndexFunc(w.body.Nodes, func(n *ir.Node) bool { return n.Op == op })
			if i < 0 {
				break
			}
			w.wrapScan(w.body.Nodes[i])
		}
	}
}

// wrapScan makes a scan of the nodes that both depend on a state and feed its next value, and of
// those that read a value as large as the state, so that no such value is kept for every token.
func (w *lowering) wrapScan(seed *ir.Node) {
	b := w.body
	before, after := map[*ir.Node][]*ir.Node{}, map[*ir.Node][]*ir.Node{}
	link := func(from, to *ir.Node) { after[from], before[to] = append(after[from], to), append(before[to], from) }
	for n := range ir.Leaves(b.Nodes...) {
		for _, v := range n.Reads() {
			if v.Def != nil {
				link(v.Def, n)
			}
		}
		if n.Op == ir.Update {
			link(n, n.Args[0].Def)
		}
	}
	feeds, depends := reachable(seed, before), reachable(seed, after)

	scan := &ir.Node{Op: ir.Scan}
	var rest []*ir.Node
	for _, n := range b.Nodes {
		switch {
		case !feeds[n] || !depends[n]:
			rest = append(rest, n)
		case !n.Op.Arithmetic() && n.Op != ir.State && n.Op != ir.Update && n.Op != ir.Recent:
			w.pos.Filename, w.pos.Line, w.pos.Column = n.Source.File, n.Source.Line, 1
			w.fail("a state's next value cannot depend on itself through %s; use elementwise ops and sums", n.Op)
		default:
			if scan.Nodes = append(scan.Nodes, n); n == seed {
				rest = append(rest, scan)
			}
		}
	}
	b.Nodes = rest

	large := func(v *ir.Value) bool { return slices.Contains(scan.Nodes, v.Def) && seed.Result().Axes.Within(v.Axes) }
	for _, n := range slices.Clone(rest) {
		if seed.Op == ir.State && n.Op.Arithmetic() && slices.ContainsFunc(n.Args, large) {
			b.Absorb(scan, n)
		}
	}
	scan.Parallel = ir.ParallelAxes(scan.Nodes)
	b.Tidy()
}

func reachable(from *ir.Node, edges map[*ir.Node][]*ir.Node) map[*ir.Node]bool {
	seen := map[*ir.Node]bool{from: true}
	for queue := []*ir.Node{from}; len(queue) > 0; queue = queue[1:] {
		for _, n := range edges[queue[0]] {
			if !seen[n] {
				seen[n], queue = true, append(queue, n)
			}
		}
	}
	return seen
}
