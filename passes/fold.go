package passes

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sinter/sinter/ir"
	"github.com/sinter/sinter/ir/kir"
)

// fold computes what has only numbers as operands, drops factors of one, and keeps one of each set
// of equal nodes. Numbers are folded by the kernels' own functions, so no bit changes.
// What depends on weights but not on tokens needs no pass: it is computed once, at load.
func fold(b *ir.Body) {
	same := map[*ir.Value]*ir.Value{}
	seen := map[string]*ir.Node{}
	for _, n := range b.Nodes {
		if n.Op.Region() || n.Op.Stateful() || n.Op == ir.Layers {
			continue
		}
		for i, v := range n.Args {
			if same[v] != nil {
				n.Args[i] = same[v]
			}
		}
		if v := simplified(n); v != nil {
			same[n.Result()] = v
			continue
		}
		key := identity(n)
		if seen[key] == nil {
			seen[key] = n
			continue
		}
		for i, v := range n.Results {
			same[v] = seen[key].Results[i]
		}
	}
	b.Substitute(same)
}

func simplified(n *ir.Node) *ir.Value {
	if kir.Functions[string(n.Op)] == 0 || !n.Fixed() {
		return nil
	}
	if !slices.ContainsFunc(n.Args, func(v *ir.Value) bool { return !v.IsLiteral() }) {
		var bits []uint32
		for _, v := range n.Args {
			bits = append(bits, math.Float32bits(v.Number))
		}
		return ir.Literal(math.Float32frombits(kir.Apply[uint32](kir.Scalar{}, string(n.Op), bits...)))
	}
	if (n.Op == "mul" || n.Op == "div") && n.Args[1].IsLiteral() && n.Args[1].Number == 1 && n.Args[0].Equal(n.Result().Type) {
		return n.Args[0]
	}
	return nil
}

func identity(n *ir.Node) string {
	var key strings.Builder
	fmt.Fprint(&key, n.Op, " ", n.Attributes(), " ", n.Result().Type)
	for _, v := range n.Args {
		if v.IsLiteral() {
			fmt.Fprint(&key, " ", math.Float32bits(v.Number))
		} else {
			fmt.Fprintf(&key, " %p", v)
		}
	}
	return key.String()
}
