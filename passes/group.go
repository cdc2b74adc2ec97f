package passes

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

// group makes one step of the matmuls that have the same operands, whatever their formats, so the
// workers meet once. Each output is summed as before, so no bit changes.
func group(b *ir.Body) {
	type operands struct {
		x, choice *ir.Value
		stack     string
	}
	first := map[operands]*ir.Node{}
	b.Nodes = slices.DeleteFunc(b.Nodes, func(n *ir.Node) bool {
		if n.Op != ir.Matmul {
			return false
		}
		key := operands{n.Args[0], n.Args[len(n.Args)-1], n.Weights[0].Stack.String()}
		into := first[key]
		if into == nil {
			first[key] = n
			return false
		}
		for _, v := range n.Results {
			v.Def = into
		}
		into.Weights, into.Results = append(into.Weights, n.Weights...), append(into.Results, n.Results...)
		return true
	})
}
