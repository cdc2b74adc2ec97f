package codegen_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/runner"
	"github.com/sinter/sinter/internal/testkit"
)

// longLayers repeat the line in their middle, which has at most four operations.
var longLayers = map[string][3]string{
	"arithmetic":      {"", "x = sin(x * 0.5 + cos(x))", ""},
	"matrices":        {"", "x += sin(@m[d, d](x) * 0.5)", ""},
	"around a state":  {"state S[d]; S += x; x = S", "x = sin(x * 0.5 + cos(x))", ""},
	"through a state": {"state S[d]", "S = S * 0.5 + sin(S + x)", "x = S"},
	"before parts":    {"y = @m[two d, d](x)", "y = sin(y * 0.5 + cos(y))", "p, q = split(y, two); state S[d]; S = S * p + q; x = S"},
	"all kept alive":  {"y = x", "y = @m[d, d](y); x += sin(y) * 0.5", "x += y"},
	"attention":       {"", "x += attend(x, past(x), past(x), d)", ""},
}

func compileLong(t testing.TB, layer [3]string, lines int) (compile func()) {
	library := testkit.Library(t, "")
	body := around(fmt.Sprintf("for i in layer {\n%s\n%s%s\n}", layer[0], strings.Repeat(layer[1]+"\n", lines), layer[2]))
	testkit.Check(t, library.Override("long.arch", architecture(body)))
	m := testkit.Open(t, library, "shape:trial:f32")
	return func() {
		lowered, err := m.Lower()
		testkit.Check(t, err)
		_, err = runner.Compile(m, lowered, runner.Config{})
		testkit.Check(t, err)
	}
}

const mostLines = 490 // which fill a layer

func TestWorkGrowsWithALayersSize(t *testing.T) {
	for name, layer := range longLayers {
		quarter, full := testkit.Allocated(compileLong(t, layer, mostLines/4)), testkit.Allocated(compileLong(t, layer, mostLines))
		if full > 6*quarter {
			t.Errorf("%s: four times the nodes take %.1f times the memory", name, float64(full)/float64(quarter))
		}
	}
}

func BenchmarkCompileAFullLayer(b *testing.B) {
	for name, layer := range longLayers {
		b.Run(name, func(b *testing.B) {
			for compile := compileLong(b, layer, mostLines); b.Loop(); {
				compile()
			}
		})
	}
}
