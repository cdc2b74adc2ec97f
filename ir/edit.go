package ir

import (
	"iter"
	"slices"
)

// Leaves yields the nodes that compute, looking inside regions but not into layers' bodies.
func Leaves(nodes ...*Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range nodes {
			inner := n.Nodes
			if !n.Op.Region() {
				inner = []*Node{n}
			}
			for _, leaf := range inner {
				if !yield(leaf) {
					return
				}
			}
		}
	}
}

// Reads lists the values that a node takes from outside itself, literals aside. That includes
// what the nodes of a region or the bodies of layers use.
func (n *Node) Reads() []*Value {
	var reads []*Value
	if len(n.Nodes)+len(n.Bodies) == 0 && len(n.Args) <= 3 { // nearly every node, and quicker without a map
		for _, v := range n.Args {
			if !v.IsLiteral() && !slices.Contains(reads, v) {
				reads = append(reads, v)
			}
		}
		return reads
	}
	seen := map[*Value]bool{}
	use := func(values []*Value) {
		for _, v := range values {
			if !seen[v] && !v.IsLiteral() {
				seen[v] = true
				reads = append(reads, v)
			}
		}
	}
	define := func(values []*Value) {
		for _, v := range values {
			seen[v] = true
		}
	}
	visit := func(nodes []*Node) {
		for inner := range Leaves(nodes...) {
			use(inner.Args)
			define(inner.Results)
		}
	}
	use(n.Args)
	visit(n.Nodes)
	for _, b := range n.Bodies {
		define(b.Params)
		visit(b.Nodes)
		use(b.Yield)
	}
	return reads
}

// Users maps each value to the leaves of the body that read it. A yield counts as a nil user.
func (b *Body) Users() map[*Value][]*Node {
	users := map[*Value][]*Node{}
	for n := range Leaves(b.Nodes...) {
		for _, v := range n.Reads() {
			users[v] = append(users[v], n)
		}
	}
	for _, v := range b.Yield {
		users[v] = append(users[v], nil)
	}
	return users
}

// Substitute replaces the uses of each key with its value, in the body and the bodies within it.
func (b *Body) Substitute(with map[*Value]*Value) {
	replace := func(values []*Value) {
		for i, v := range values {
			if w, ok := with[v]; ok {
				values[i] = w
			}
		}
	}
	for n := range Leaves(b.Nodes...) {
		replace(n.Args)
		for _, inner := range n.Bodies {
			inner.Substitute(with)
		}
	}
	replace(b.Yield)
}

// Tidy restores a body after an edit. It drops the nodes that nothing needs, puts the fixed ones first
// and each node after those it reads, keeps their order otherwise, and lists each region's results.
func (b *Body) Tidy() {
	live := map[*Node]bool{}
	updates := map[*Node]*Node{}
	for n := range Leaves(b.Nodes...) {
		if n.Op == Update {
			updates[n.Args[0].Def] = n
		}
	}
	var mark func(n *Node)
	mark = func(n *Node) {
		if n != nil && !live[n] {
			live[n] = true
			for _, v := range n.Reads() {
				mark(v.Def)
			}
			mark(updates[n])
		}
	}
	for _, v := range b.Yield {
		mark(v.Def)
	}
	dead := func(n *Node) bool { return !live[n] && len(n.Nodes) == 0 }
	for _, n := range b.Nodes {
		n.Nodes = ordered(slices.DeleteFunc(n.Nodes, dead))
	}
	var fixed, steps []*Node
	for _, n := range slices.DeleteFunc(b.Nodes, dead) {
		if n.Fixed() {
			fixed = append(fixed, n)
		} else {
			steps = append(steps, n)
		}
	}
	b.Nodes = ordered(append(fixed, steps...))

	users := b.Users()
	for _, n := range b.Nodes {
		if n.Op.Region() {
			n.Results = escaping(n, users)
		}
	}
}

func escaping(region *Node, users map[*Value][]*Node) (values []*Value) {
	inside := Owners([]*Node{region})
	outside := func(user *Node) bool { return inside[user] == nil }
	for _, n := range region.Nodes {
		for _, v := range n.Results {
			if slices.ContainsFunc(users[v], outside) {
				values = append(values, v)
			}
		}
	}
	return values
}

// Owners maps each leaf to the one of nodes that is or holds it.
func Owners(nodes []*Node) map[*Node]*Node {
	owners := map[*Node]*Node{}
	for _, n := range nodes {
		for leaf := range Leaves(n) {
			owners[leaf] = n
		}
	}
	return owners
}

func ordered(nodes []*Node) (sorted []*Node) {
	owners, done := Owners(nodes), map[*Node]bool{}
	var place func(n *Node)
	place = func(n *Node) {
		if n != nil && !done[n] {
			done[n] = true
			for _, v := range n.Reads() {
				place(owners[v.Def])
			}
			sorted = append(sorted, n)
		}
	}
	for _, n := range nodes {
		place(n)
	}
	return sorted
}

// Upstream returns the leaves that the values are computed from, their own included.
func Upstream(values ...*Value) map[*Node]bool {
	found := map[*Node]bool{}
	var visit func(values []*Value)
	visit = func(values []*Value) {
		for _, v := range values {
			if v.Def != nil && !found[v.Def] {
				found[v.Def] = true
				visit(v.Def.Reads())
			}
		}
	}
	visit(values)
	return found
}

// ParallelAxes returns the axes along which the nodes can be cut into independent slices: those
// that every result has and that no node reduces, slices, joins or shifts.
func ParallelAxes(nodes []*Node) (parallel Axes) {
	first := true
	for _, n := range nodes {
		for _, v := range n.Results {
			if first {
				parallel, first = v.Axes, false
			}
			parallel = parallel.Among(v.Axes).Without(n.Axis)
		}
	}
	return parallel
}

// Grow moves nodes and other regions into a region: those that read it, unless some node outside
// would have to run between, and if producers is set those that only it reads. It offers each to take,
// which has the last word. The body must be tidy, and is left so.
func (b *Body) Grow(region *Node, producers bool, take func(*Node) bool) {
	owners, users := Owners(b.Nodes), b.Users()
	members := map[*Node]bool{region: true}
	for before := 0; before < len(members); {
		before = len(members)
		for _, n := range slices.Backward(b.Nodes) {
			outside := func(user *Node) bool { return !members[owners[user]] && owners[user] != n }
			readOutside := func(v *Value) bool { return slices.ContainsFunc(users[v], outside) }
			if producers && !members[n] && !slices.ContainsFunc(n.Results, readOutside) && take(n) {
				members[n] = true
			}
		}
		later := map[*Node]bool{} // than the region, and so never part of it
		for _, n := range b.Nodes {
			if members[n] {
				continue
			}
			reads, waits := false, false
			for _, v := range n.Reads() {
				reads, waits = reads || members[owners[v.Def]], waits || later[owners[v.Def]]
			}
			if reads && !waits && take(n) {
				members[n] = true
			} else {
				later[n] = reads || waits
			}
		}
	}
	if len(members) == 1 {
		return
	}
	region.Nodes = slices.Collect(Leaves(slices.DeleteFunc(slices.Clone(b.Nodes), func(n *Node) bool { return !members[n] })...))
	b.Nodes = slices.DeleteFunc(b.Nodes, func(n *Node) bool { return members[n] && n != region })
	b.Tidy()
}
