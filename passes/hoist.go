package passes

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

// hoist moves what is the same in every layer, such as rope's sines, to before the layers, where it
// is computed once a token. The nodes stay as they are, so no bit changes.
func hoist(p *ir.Program) {
	main := p.Main
	at := slices.IndexFunc(main.Nodes, func(n *ir.Node) bool { return n.Op == ir.Layers })
	var moved []*ir.Node
	for _, b := range p.Bodies()[1:] {
		local := map[*ir.Value]bool{}
		for _, v := range b.Params {
			local[v] = true
		}
		b.Nodes = slices.DeleteFunc(b.Nodes, func(n *ir.Node) bool {
			varies := n.Op.Region() || n.Op.Stateful() || n.Op == ir.Depth ||
				slices.ContainsFunc(n.Args, func(v *ir.Value) bool { return local[v] }) ||
				slices.ContainsFunc(n.Weights, func(w *ir.Weight) bool { return w.PerLayer })
			for _, v := range n.Results {
				if local[v] = varies; !varies {
					v.Name = main.NewName(v.Name)
				}
			}
			if !varies {
				moved = append(moved, n)
			}
			return !varies
		})
	}
	if moved != nil {
		main.Nodes = slices.Insert(main.Nodes, at, moved...)
		fold(main) // different bodies bring the same nodes
		main.Tidy()
	}
}
