package passes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
	"github.com/sinter/sinter/ir"
	"github.com/sinter/sinter/passes"
)

const stepsFile = "steps.txt"

func lower(t *testing.T, shape string) *ir.Program {
	t.Helper()
	lowered, err := testkit.Open(t, testkit.Library(t, ""), "shape:"+shape).Lower()
	testkit.Check(t, err)
	return lowered.Program
}

func compile(t *testing.T, shape string) *ir.Program {
	t.Helper()
	p := lower(t, shape)
	testkit.Check(t, passes.Apply(p, passes.All))
	return p
}

// steps lists the nodes after which the workers meet.
func steps(b *ir.Body) []*ir.Node {
	return slices.DeleteFunc(slices.Clone(b.Nodes), func(n *ir.Node) bool { return n.Fixed() || n.Op == ir.Slice })
}

// The other architectures show their steps in gen/graphs.
func TestStepsOfEachBody(t *testing.T) {
	var got strings.Builder
	for _, shape := range []string{"gemma3-tiny", "gpt2-tiny", "llama-tiny", "qwen3-tiny", "qwen35-tiny"} {
		for _, b := range compile(t, shape+":q4_k_m").Bodies() {
			fmt.Fprintf(&got, "%s %s: %d:", shape, b.Name, len(steps(b)))
			for _, n := range steps(b) {
				fmt.Fprint(&got, " ", n.Op)
			}
			got.WriteString("\n")
		}
	}
	golden(t, "testdata/"+stepsFile, got.String())
}

func TestDeltaNetIsOneScanBetweenItsProjections(t *testing.T) {
	for _, shape := range []string{"qwen35-tiny", "qwen3.5-0.8b", "qwen3.5-27b"} {
		b := compile(t, shape+":q4_k_m").Bodies()[1]
		list := steps(b)
		in, scan, quantize, out := list[1], list[2], list[3], list[4]
		if len(in.Weights) != 4 || scan.Op != ir.Scan || scan.Parallel.Size() < 2 ||
			len(quantize.Nodes) != 1 || quantize.Nodes[0].Op != ir.Quantize || len(out.Weights) != 1 || out.Weights[0].Name != "ssm_out" {
			t.Errorf("%s: %s does not start with four projections, a parallel scan, a quantization and ssm_out", shape, b.Name)
		}
		if !slices.ContainsFunc(scan.Nodes, func(n *ir.Node) bool { return n.Op == ir.Update && n.InPlace }) {
			t.Errorf("%s: the state is not updated in place", shape)
		}
	}
}

func TestGraphsDoNotGrowWithDepth(t *testing.T) {
	size := func(shape string) (nodes int) {
		for _, b := range compile(t, shape+":q4_k_m").Bodies() {
			nodes += len(slices.Collect(ir.Leaves(b.Nodes...)))
		}
		return nodes
	}
	for shallow, deep := range map[string]string{"qwen3-tiny": "qwen3-4b", "qwen35-tiny": "qwen3.5-27b"} {
		if few, many := size(shallow), size(deep); few != many {
			t.Errorf("%s has %d nodes, but %s has %d", shallow, few, deep, many)
		}
	}
}
