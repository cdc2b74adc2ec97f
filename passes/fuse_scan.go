package passes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinter/sinter/ir"
)

// fuseScan grows each scan over the arithmetic before and after it, for as long as the whole can
// still be cut into independent slices. One worker then takes a slice, such as a head, through all
// of it word by word, with the state and every intermediate in its cache.
//
// It knows no formula. Each element is computed by the same ops as before, so no bit changes.
func fuseScan(b *ir.Body) {
	written := order{}
	for n := range ir.Leaves(b.Nodes...) {
		written[n] = []int{len(written)}
	}
	for splitProducer(b, written) {
		fold(b) // a value that several nodes read gets the same slices from each
		b.Tidy()
	}
	scans := slices.DeleteFunc(slices.Clone(b.Nodes), func(n *ir.Node) bool { return n.Op != ir.Scan })
	slices.SortStableFunc(scans, func(x, y *ir.Node) int { return cmp.Compare(largest(y), largest(x)) })
	for _, scan := range scans {
		for slices.Contains(b.Nodes, scan) && absorbNeighbour(b, scan) {
			scan.Parallel = ir.ParallelAxes(scan.Nodes)
			b.Tidy()
		}
	}
	for _, scan := range scans { // for the reader
		slices.SortStableFunc(scan.Nodes, func(x, y *ir.Node) int { return slices.Compare(written[x], written[y]) })
	}
}

// order sorts nodes as the definition wrote them. The parts of a node sort together.
type order map[*ir.Node][]int

func largest(scan *ir.Node) (size int) {
	for _, n := range scan.Nodes {
		for _, v := range n.Results {
			size = max(size, v.Axes.Size())
		}
	}
	return size
}

func scannable(n *ir.Node) bool {
	return n.Op == ir.Scan || n.Op.Arithmetic() && n.Result().Rows == ir.Tokens
}

// absorbNeighbour adds one node that reads the scan, or that only the scan reads.
func absorbNeighbour(b *ir.Body, scan *ir.Node) bool {
	users := b.Users()
	inside := func(n *ir.Node) bool { return slices.Contains(scan.Nodes, n) }
	neighbour := func(n *ir.Node) bool {
		for _, v := range n.Results {
			if slices.ContainsFunc(users[v], func(u *ir.Node) bool { return !inside(u) }) {
				return slices.ContainsFunc(n.Reads(), func(v *ir.Value) bool { return inside(v.Def) })
			}
		}
		return true
	}
	for _, n := range b.Nodes {
		if n == scan || !scannable(n) || !neighbour(n) {
			continue
		}
		parallel := ir.ParallelAxes(slices.Collect(ir.Leaves(scan, n)))
		if parallel.Size() >= min(2, scan.Parallel.Size()) && b.Absorb(scan, n) {
			return true
		}
	}
	return false
}

// splitProducer finds a node that feeds a scan and is only ever read in parts, and computes each part
// by itself. A convolution over q, k and v together becomes three, each with the heads' axis.
func splitProducer(b *ir.Body, written order) bool {
	users, owners := b.Users(), ir.Owners(b.Nodes)
	feeds := map[*ir.Node]bool{}
	for _, top := range slices.Backward(b.Nodes) {
		if top.Op != ir.Scan && !feeds[top] {
			continue
		}
		for _, v := range top.Reads() {
			if source := owners[v.Def]; source != nil && scannable(source) {
				feeds[source] = true
			}
		}
		n := top
		if len(top.Nodes) == 1 {
			n = top.Nodes[0]
		}
		splittable := n.Op.Elementwise() || n.Op.Reduces() || n.Op == ir.Recent
		if feeds[top] && splittable && onlySliced(n, users[n.Result()], owners) {
			for _, slice := range users[n.Result()] {
				computePart(b, n, slice, written)
			}
			b.Tidy()
			return true
		}
	}
	return false
}

func onlySliced(n *ir.Node, users []*ir.Node, owners map[*ir.Node]*ir.Node) bool {
	total := 0
	for _, u := range users {
		if u == nil || u.Op != ir.Slice || owners[u] != u || u.Axis != users[0].Axis || u.Axis == n.Axis || u.Views[0].Axes.Has(n.Axis) {
			return false
		}
		total += u.Views[0].Axes.Size()
	}
	return total <= users[0].Axis.Size
}

// computePart turns slice(op(x, y)) into op(slice(x), slice(y)), keeping the slice's value.
func computePart(b *ir.Body, whole, slice *ir.Node, written order) {
	axis, views, result := slice.Axis, slice.Views, slice.Result()
	part := *whole
	part.Args, part.Results = slices.Clone(whole.Args), slice.Results
	at, place := slices.Index(b.Nodes, slice), []int{written[whole][0], views[0].Offset}
	for i, v := range part.Args {
		if v.Axes.Has(axis) {
			n := &ir.Node{Op: ir.Slice, Args: []*ir.Value{v}, Axis: axis, Views: views, Source: whole.Source}
			t := ir.Type{Elem: v.Elem, Rows: v.Rows, Axes: v.Axes.Replace(axis, views[0].Axes...)}
			part.Args[i] = b.Define(n, stem(result.Name)+"."+v.Name, t)
			b.Nodes, written[n] = append(b.Nodes, n), place
		}
	}
	result.Def, b.Nodes[at], written[&part] = &part, &part, place
	if part.Op == ir.Recent {
		b.Nodes[at] = &ir.Node{Op: ir.Scan, Nodes: []*ir.Node{&part}, Parallel: ir.ParallelAxes([]*ir.Node{&part})}
	}
}

func stem(name string) string {
	first, _, _ := strings.Cut(name, ".")
	return first
}
