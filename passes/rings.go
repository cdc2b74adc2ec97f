package passes

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

// rings turns a log that is read only through windows into a ring, so that its memory stops growing
// with the sequence. A ring holds the window and a step's tokens, so what it overwrites is never
// read again.
func rings(b *ir.Body) {
	users := b.Users()
	unbounded := func(user *ir.Node) bool { return user == nil || user.Window == 0 }
	for n := range ir.Leaves(b.Nodes...) {
		if (n.Op == ir.Append || n.Op == ir.Borrow) && !slices.ContainsFunc(users[n.Result()], unbounded) {
			n.Result().Storage = ir.Ring
		}
	}
}
