package quantized

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// mlxMode is how MLX quantized one module.
type mlxMode struct {
	name        string
	bits, group int
}

// mlxDefaults has the only sizes of each mode but the first.
var mlxDefaults = map[string]mlxMode{
	"affine": {"affine", 4, 64}, "mxfp4": {"mxfp4", 4, 32}, "nvfp4": {"nvfp4", 4, 16}, "mxfp8": {"mxfp8", 8, 32},
}

// modeOf reads the model's settings or a module's. What a module's leave out is at its default, and not the model's.
func modeOf(settings object) mlxMode {
	name := cmp.Or(settings.text("mode"), "affine")
	usual := mlxDefaults[name]
	return mlxMode{name, cmp.Or(count(settings["bits"]), usual.bits), cmp.Or(count(settings["group_size"]), usual.group)}
}

func checkMLX(settings object) error {
	all := []object{settings}
	for _, module := range slices.Sorted(maps.Keys(settings)) {
		all = append(all, settings.object(module))
	}
	for _, each := range all {
		m := modeOf(each)
		affine := m.name == "affine" && slices.Contains([]int{2, 3, 4, 5, 6, 8}, m.bits) && slices.Contains([]int{32, 64, 128}, m.group)
		if !affine && m != mlxDefaults[m.name] {
			return fmt.Errorf("that its weights are MLX's %.40q of %d bits in groups of %d", m.name, m.bits, m.group)
		}
	}
	return nil
}

// readMLX reads a module whose rows are streams of bits in 32-bit words. Every group starts at a whole byte.
func (s *Scheme) readMLX(g *group) (*weight, error) {
	module, isWeight := strings.CutSuffix(g.codes.Name, ".weight")
	if !isWeight || g.codes.DType != "U32" {
		return nil, nil
	}
	m := modeOf(s.mlx)
	if own := s.mlx.object(module); own != nil {
		m = modeOf(own)
	}
	rowBits := 32 * last(g.codes.Shape)
	if rowBits%(m.bits*m.group) != 0 {
		return nil, fmt.Errorf("the rows of %.200q are not whole groups of %d codes of %d bits, as config.json says; %s",
			g.codes.Name, m.group, m.bits, cureDamaged)
	}
	w := &weight{name: g.codes.Name, shape: withLast(g.codes.Shape, rowBits/m.bits)}
	scales := module + ".scales"
	switch m.name {
	case "mxfp4":
		return w, g.mxfp4(w, scales)
	case "mxfp8":
		w.start("fp8_32_e8m0", m.group, g.codes, m.bits)
		return w, g.perGroup(w, m.group, scales, "U8")
	case "nvfp4":
		if err := g.nvfp4(w, scales, "U8"); err != nil || !g.has(module+".global_scale") {
			return w, err
		}
		const largest = 6 * 448 // code times scale. MLX stores the weight that it stands for.
		return w, g.perMatrix(w, module+".global_scale", func(x float32) float32 { return x / largest })
	}
	half := g.all[scales].DType
	if half == "F32" {
		return nil, fmt.Errorf("%.200q is F32, and sinter reads MLX's scales only in 16 bits; convert the model again with --dtype bfloat16", scales)
	}
	w.start(fmt.Sprintf("mlx_u%d_%d_%s", m.bits, m.group, strings.ToLower(half)), m.group, g.codes, m.bits)
	if err := g.perGroup(w, m.group, scales, "F16", "BF16"); err != nil {
		return nil, err
	}
	return w, g.perGroup(w, m.group, module+".biases", half)
}
