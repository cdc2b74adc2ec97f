package cpu

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/sinter/sinter/gen/cpukernels"
	"github.com/sinter/sinter/ir/kir/lane"
	"github.com/sinter/sinter/ir/program"
)

var features = map[string][]cpuid.FeatureID{
	"avx512": {cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL, cpuid.AVX512VNNI},
	"avx2":   {cpuid.AVX2, cpuid.FMA3, cpuid.F16C},
}

// Sets lists the kernel sets that this machine can run, fastest first. The last is portable Go.
func Sets() []*cpukernels.Set {
	return slices.DeleteFunc(slices.Clone(cpukernels.Sets), func(s *cpukernels.Set) bool {
		return !cpuid.CPU.Supports(features[s.Name]...)
	})
}

// Choose returns the first of the sets that gives portable Go's bits on a small input, for every
// kernel that the table needs. It reports each set that does not.
func Choose(t *program.Table, sets []*cpukernels.Set, report func(string)) (*cpukernels.Set, error) {
	for _, set := range sets {
		if set == cpukernels.Go {
			break
		}
		kernel, err := firstDifference(t, set)
		if err != nil || kernel == "" {
			return set, err
		}
		report(fmt.Sprintf("the %s kernel %s differs from exact Go on this machine, so slower kernels are used; please report this", set.Name, kernel))
	}
	return cpukernels.Go, nil
}

const (
	quantizePrefix = "quantize_"
	trialBytes     = 64 << 10
	trialColumns   = 5*lane.Count + 3 // reaches a wide strip, a narrow one and a tail
)

// firstDifference names a kernel of the set that is wrong, or returns "".
func firstDifference(t *program.Table, set *cpukernels.Set) (string, error) {
	var memory mappings
	defer func() { _ = memory.free() }() // unmapping what was just mapped cannot fail
	w := &worker{}
	data, err := memory.add(3*trialBytes+kernelScratchBytes, false)
	if err != nil {
		return "", err
	}
	p, err := newPacker(w, nil, &memory, trialBytes)
	if err != nil {
		return "", err
	}
	packed, out := data+trialBytes, data+2*trialBytes
	w.kernelScratch = out + trialBytes
	random := rand.New(rand.NewPCG(1, 2))
	for i := range trialBytes / 4 {
		*lane.At[float32](data + 4*i), *lane.At[uint32](p.buffer + 4*i) = float32(3*random.NormFloat64()), random.Uint32()
	}

	// differs runs both sets. Which NaN an invalid operation gives is the machine's own choice.
	want := make([]uint32, trialBytes/4)
	differs := func(run func(*cpukernels.Set)) bool {
		got := lane.Slice[uint32](out, len(want))
		clear(got)
		run(cpukernels.Go)
		copy(want, got)
		clear(got)
		run(set)
		return !slices.EqualFunc(got, want, func(a, b uint32) bool { return a == b || isNaN(a) && isNaN(b) })
	}

	for i, name := range t.Kernels {
		args := lane.Args{3, trialColumns, data}
		for k := 3; k+1 < len(args); k += 2 {
			args[k], args[k+1] = out+k*2048, 512
		}
		if i == t.Helpers.Narrow || strings.HasPrefix(name, quantizePrefix) {
			args = lane.Args{data, out, 19}
		}
		if i != t.Helpers.Pack && differs(func(s *cpukernels.Set) {
			copy(lane.Slice[byte](out, trialBytes), lane.Slice[byte](data, trialBytes))
			s.Kernels[name](&args)
		}) {
			return name, nil
		}
	}

	for _, format := range slices.Sorted(maps.Keys(t.Packings)) {
		packing := t.Packings[format]
		const blocks, tokens, inputStride = 2, 11, 1024
		panelBytes := blocks * packing.PanelBytes
		if differs(func(s *cpukernels.Set) {
			p.kernel = s.Kernels[t.Kernels[t.Helpers.Pack]]
			p.prepare(&packing, blocks)
			for panel := range mostPanels {
				p.pack(p.buffer+panel*panelBytes, out+panel*panelBytes)
			}
		}) {
			return "that packs " + format, nil
		}
		copy(lane.Slice[byte](packed, trialBytes), lane.Slice[byte](out, trialBytes))
		input := data
		if packing.Block > 1 {
			input = packed + trialBytes - tokens*inputStride
			for token := range tokens {
				cpukernels.Go.Kernels[fmt.Sprint(quantizePrefix, packing.Block)](&lane.Args{data + 4*token*blocks*packing.Block, input + token*inputStride, blocks})
			}
		}
		for _, n := range []int{tokens, 3} { // between them, every tile
			if differs(func(s *cpukernels.Set) {
				productOf(t, s, format).multiply(w, &operands{
					weights: packed, panelStride: panelBytes, panels: mostPanels, input: input, inputStride: inputStride, tokens: n,
					output: out, outputPanelStride: vectorBytes, outputStride: mostPanels * vectorBytes, blocks: blocks,
				})
			}) {
				return "that multiplies " + format, nil
			}
		}
	}
	return "", nil
}

func isNaN(bits uint32) bool { return math.IsNaN(float64(math.Float32frombits(bits))) }
