package passes

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

// group makes one step of the matmuls that have the same operand, whatever their formats, so the
// workers meet once. Each output is summed as before, so no bit changes.
func group(b *ir.Body) {
	first := map[*ir.Value]*ir.Node{}
	b.Nodes = slices.DeleteFunc(b.Nodes, func(n *ir.Node) bool {
		if n.Op != ir.Matmul {
			return false
		}
		into := first[n.Args[0]]
		if into == nil {
			first[n.Args[0]] = n
			return false
		}
		for _, v := range n.Results {
			v.Def = into
		}
		into.Weights, into.Results = append(into.Weights, n.Weights...), append(into.Results, n.Results...)
		return true
	})
}
