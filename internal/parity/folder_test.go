package parity_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinter/sinter/frontends/dsl"
)

// folder describes a Hugging Face model. The names and shapes in testdata/folders are those that
// transformers saves for the config, with what published checkpoints add.
type folder struct {
	DType   string
	Shards  int
	Config  map[string]any
	Tensors map[string][]int
	Typical map[string]float64 // by the end of a name, a value that a trained tensor's elements are near

	spelling []string // pairs of old and new parts of the tensors' names, which change no weight
}

// readFolder reads a description, in which a name such as layers.{0,2}.w stands for one tensor for each number.
func readFolder(t *testing.T, name string) (f folder) {
	t.Helper()
	readJSON(t, filepath.Join("testdata", "folders", name+".json"), &f)
	for pattern, shape := range maps.Clone(f.Tensors) {
		if before, rest, ok := strings.Cut(pattern, "{"); ok {
			numbers, after, _ := strings.Cut(rest, "}")
			for number := range strings.SplitSeq(numbers, ",") {
				f.Tensors[before+number+after] = shape
			}
			delete(f.Tensors, pattern)
		}
	}
	return f
}

func (f folder) write(t *testing.T, library *dsl.Library, dir string) string {
	t.Helper()
	writeFile(t, filepath.Join(dir, "config.json"), marshal(t, f.Config))
	names, fileOf := slices.Sorted(maps.Keys(f.Tensors)), map[string]string{}
	for shard := range f.Shards {
		file := "model.safetensors"
		if f.Shards > 1 {
			file = fmt.Sprintf("model-%05d-of-%05d.safetensors", shard+1, f.Shards)
		}
		header := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
		var data []byte
		for i := shard; i < len(names); i += f.Shards {
			name, start := strings.NewReplacer(f.spelling...).Replace(names[i]), len(data)
			data, fileOf[name] = append(data, f.weights(library, names[i])...), file
			header[name] = map[string]any{"dtype": f.DType, "shape": f.Tensors[names[i]], "data_offsets": []int{start, len(data)}}
		}
		text := marshal(t, header)
		writeFile(t, filepath.Join(dir, file), slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data))
	}
	if f.Shards > 1 {
		writeFile(t, filepath.Join(dir, "model.safetensors.index.json"), marshal(t, map[string]any{"metadata": struct{}{}, "weight_map": fileOf}))
	}
	return dir
}

// weights keeps activations near unit size, and gives no norm or bias a value that hides its misuse.
func (f folder) weights(library *dsl.Library, name string) []byte {
	shape, count := f.Tensors[name], 1
	for _, n := range shape {
		count *= n
	}
	format := library.Format(strings.ToLower(f.DType))
	if format == nil {
		return make([]byte, count) // a type of one byte, which is to be refused
	}
	centre, reach := 0.0, 0.5
	switch {
	case len(shape) > 1:
		reach = math.Sqrt(3 / float64(shape[len(shape)-1]))
	case strings.HasSuffix(name, "A_log"):
		centre, reach = -2, 2 // from heads that forget in a token to heads that keep dozens
	case strings.HasSuffix(name, ".weight"):
		centre = 1
	}
	for end, typical := range f.Typical {
		if strings.HasSuffix(name, end) {
			centre, reach = typical, typical/2
		}
	}
	data, random := make([]byte, format.Size(count)), rand.NewChaCha8(sha256.Sum256([]byte(name)))
	for at := 0; at < len(data); at += format.Bytes {
		format.Scale.Write(data[at:], float32(centre)+float32(reach*float64(int16(random.Uint64()))/(1<<15)))
	}
	return data
}
