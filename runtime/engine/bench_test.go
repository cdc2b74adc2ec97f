package engine

import (
	"flag"
	"slices"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

var benchModel = flag.String("model", "smollm2-135m", "the `model` that BenchmarkEdit runs")

const editRequest = "Here is a file:\n\n```python\n" + `import json
import sys

TIMEOUT = 30


def load_settings(path):
    with open(path) as file:
        settings = json.load(file)
    if "name" not in settings:
        raise ValueError("the settings have no name")
    return settings


def save_settings(path, settings):
    with open(path, "w") as file:
        json.dump(settings, file, indent=2)


def main():
    settings = load_settings(sys.argv[1])
    settings["timeout"] = TIMEOUT
    save_settings(sys.argv[1], settings)
    print("saved", settings["name"])


if __name__ == "__main__":
    main()
` + "```\n\nRepeat the whole file, but change TIMEOUT from 30 to 60."

// BenchmarkEdit gives the speed of a reply with drafts over that without, and fails if the two differ.
func BenchmarkEdit(b *testing.B) {
	for name, prompt := range map[string]string{"file": editRequest, "prose": "Write a long story about a lighthouse keeper."} {
		for _, draft := range []string{"ngram", "auto"} {
			b.Run(name+"/"+draft, func(b *testing.B) {
				var models [2]*Model
				for i, draft := range []string{"off", draft} {
					m, err := Open(b.Context(), *benchModel, Options{Draft: draft})
					testkit.Check(b, err)
					b.Cleanup(func() { testkit.Check(b, m.Close()) })
					models[i] = m
				}
				var ratios []float64
				for b.Loop() {
					var replies [2]Reply
					for i, m := range models {
						var err error
						replies[i], err = m.Generate(b.Context(), Request{Messages: []Message{{Role: "user", Content: prompt}}, MaxTokens: 200})
						testkit.Check(b, err)
					}
					if replies[0].Text != replies[1].Text {
						b.Fatalf("with drafts the reply is %q, and without %q", replies[1].Text, replies[0].Text)
					}
					ratios = append(ratios, replies[0].ReplyTime.Seconds()/replies[1].ReplyTime.Seconds())
				}
				b.ReportMetric(slices.Sorted(slices.Values(ratios))[len(ratios)/2], "times-serial")
			})
		}
	}
}
