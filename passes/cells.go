package passes

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

// cells updates each state where it lies. Without it a token computes the next value beside the
// cell and copies it back. An elementwise node may overwrite its operand when it depends on every
// other reader of that operand, since those have then had their turn.
func cells(b *ir.Body) {
	users := b.Users()
	for _, scan := range b.Nodes {
		for _, update := range scan.Nodes {
			if update.Op == ir.Update {
				for _, n := range chain(scan, update, users) {
					n.InPlace = true
				}
			}
		}
	}
}

// chain returns the nodes that take a state to its next value, each overwriting the last, or nil.
func chain(scan, update *ir.Node, users map[*ir.Value][]*ir.Node) (nodes []*ir.Node) {
	leadsToNext := ir.Upstream(update.Args[1])
	for current := update.Args[0]; current != update.Args[1]; {
		readers := slices.DeleteFunc(slices.Clone(users[current]), func(u *ir.Node) bool { return u == update })
		overwrites := func(n *ir.Node) bool {
			if !leadsToNext[n] || n.InPlace || !n.Op.Elementwise() || !n.Result().Equal(current.Type) {
				return false
			}
			earlier := ir.Upstream(n.Result())
			return !slices.ContainsFunc(readers, func(u *ir.Node) bool {
				return !earlier[u] || !slices.Contains(scan.Nodes, u) || u.Op == ir.Slice
			})
		}
		i := slices.IndexFunc(readers, overwrites)
		if i < 0 {
			return nil
		}
		nodes, current = append(nodes, readers[i]), readers[i].Result()
	}
	return append(nodes, update)
}
