package passes

import "github.com/sinter/sinter/ir"

// pages gives each history a log: pages that a step writes its own tokens into, and that attention
// reads where they are. No step copies what earlier steps wrote. That is safe because a position's
// entry never changes, and attention looks at no position after its token's.
func pages(b *ir.Body) {
	for _, n := range b.Nodes {
		if n.Op == ir.Past {
			n.Op = ir.Append
		}
		if n.Op == ir.Append || n.Op == ir.Borrow {
			n.Result().Storage = ir.Log
		}
	}
}
