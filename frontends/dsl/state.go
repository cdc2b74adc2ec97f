package dsl

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

func (w *lowering) openState(t *target, s *scope) {
	w.checkName(t.Name, s)
	if _, taken := s.vars[t.Name]; taken {
		w.fail("%s is already defined; give the state a name of its own", t.Name)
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
			w.failAt(state.first.Def.Source, "the state %s starts as %s and ends as %s; declare it with all those axes", state.name, state.first.Type, last.Type)
		}
		if last = w.perToken(last, state.first.Axes); last.Is(ir.State) {
			last = w.copyTo(last, last.Axes, ir.Tokens) // its own cell may be overwritten first
		}
		w.body.Nodes = append(w.body.Nodes, &ir.Node{Op: ir.Update, Args: []*ir.Value{state.first, last}})
	}
}

// finishBody puts what must see tokens in order into scans. Those also take the nodes that read a
// value as large as their state, so that no such value is kept for every token.
func (w *lowering) finishBody() {
	b := w.body
	b.Tidy()
	seeds := w.wrapScans()
	if len(seeds) == 0 {
		return
	}
	b.Tidy()
	for _, seed := range seeds {
		scan := ir.Owners(b.Nodes)[seed]
		if inside := ir.Owners([]*ir.Node{scan}); seed.Op == ir.State {
			large := func(v *ir.Value) bool { return inside[v.Def] != nil && seed.Result().Axes.Within(v.Axes) }
			b.Grow(scan, false, func(n *ir.Node) bool {
				if n.Op.Arithmetic() && slices.ContainsFunc(n.Args, large) {
					inside[n] = scan
				}
				return inside[n] != nil
			})
		}
		scan.Parallel = ir.ParallelAxes(scan.Nodes)
	}
}

// wrapScans makes a scan of the nodes that both depend on a state and feed its next value, and one
// of each remaining delay. It returns those states and delays.
func (w *lowering) wrapScans() (seeds []*ir.Node) {
	b := w.body
	before, after := map[*ir.Node][]*ir.Node{}, map[*ir.Node][]*ir.Node{}
	link := func(from, to *ir.Node) { after[from], before[to] = append(after[from], to), append(before[to], from) }
	for _, n := range b.Nodes {
		for _, v := range n.Reads() {
			if v.Def != nil {
				link(v.Def, n)
			}
		}
		if n.Op == ir.Update {
			link(n, n.Args[0].Def)
		}
		if n.Op == ir.State || n.Op == ir.Recent {
			if seeds = append(seeds, n); len(seeds) > maxBodyStates {
				w.failAt(n.Source, "a layer may have %d states and delays; give them an axis and keep them together", maxBodyStates)
			}
		}
	}

	scans := map[*ir.Node]*ir.Node{}
	nodes := slices.Clone(b.Nodes)
	for _, seed := range seeds {
		if scans[seed] != nil {
			continue
		}
		scan, feeds, depends := &ir.Node{Op: ir.Scan}, reachable(seed, before), reachable(seed, after)
		for i, n := range b.Nodes {
			if !feeds[n] || !depends[n] {
				continue
			}
			if !n.Op.Arithmetic() && n.Op != ir.State && n.Op != ir.Update && n.Op != ir.Recent {
				w.failAt(n.Source, "a state's next value cannot depend on itself through %s; use elementwise ops and sums", n.Op)
			}
			if scan.Nodes, scans[n] = append(scan.Nodes, n), scan; n == seed {
				nodes[i] = scan
			}
		}
	}
	b.Nodes = slices.DeleteFunc(nodes, func(n *ir.Node) bool { return scans[n] != nil })
	return seeds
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
