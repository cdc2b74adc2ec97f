package passes

import (
	"slices"

	"github.com/sinter/sinter/ir"
)

// prune picks the rows whose logits were asked for as early as it can, so that a prompt pays for one
// row of the head and not for all. Rows never meet in the nodes that it passes, so no bit changes.
func prune(p *ir.Program) {
	b := p.Main
	pick := b.Yield[0].Def
	if pick.Op != ir.Pick {
		return
	}
	users := b.Users()
	tail := map[*ir.Node]bool{pick: true}
	for _, n := range slices.Backward(b.Nodes) {
		rowwise := (n.Op.Arithmetic() || n.Op == ir.Matmul && len(n.Args) == 1) && n.Op != "float"
		if rowwise && len(n.Results) == 1 && n.Result().Rows == ir.Tokens {
			tail[n] = !slices.ContainsFunc(users[n.Result()], func(u *ir.Node) bool { return !tail[u] })
		}
	}
	logits := pick.Args[0]
	if !tail[logits.Def] {
		return
	}

	picked := map[*ir.Value]*ir.Value{}
	for _, n := range b.Nodes {
		if !tail[n] || n == pick {
			continue
		}
		for i, v := range n.Args {
			if v.Rows != ir.Tokens || tail[v.Def] {
				continue
			}
			if picked[v] == nil {
				early := &ir.Node{Op: ir.Pick, Args: []*ir.Value{v}, Source: n.Source}
				picked[v] = b.Define(early, v.Name+".asked", ir.Type{Elem: ir.F32, Rows: ir.Asked, Axes: v.Axes})
				b.Nodes = append(b.Nodes, early)
			}
			n.Args[i] = picked[v]
		}
		n.Result().Rows = ir.Asked
	}
	b.Yield[0] = logits
	b.Tidy()
}
