package quantized

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const narrowestFP8, widestFP8 = 32, 128 // weights in a block

// powerTypes hold E8M0, an exponent alone.
var powerTypes = []string{"U8", "F8_E8M0"}

// readSmallFloats reads FP8 and FP4 weights. Checkpoints mix them, so the tensors' names and types decide.
func (s *Scheme) readSmallFloats(g *group) (*weight, error) {
	name, shape := g.codes.Name, g.codes.Shape
	switch bytes := g.codes.DType == "U8"; {
	case g.codes.DType == "F8_E4M3" && !strings.HasSuffix(name, "_scale"):
		return s.fp8(g)
	case bytes && strings.HasSuffix(name, ".weight"): // ModelOpt
		return g.fp4(name, "_scale_2", unchanged)
	case bytes && strings.HasSuffix(name, ".weight_packed"): // compressed-tensors
		return g.fp4(strings.TrimSuffix(name, "_packed"), "_global_scale", func(x float32) float32 { return 1 / x })
	case bytes && strings.HasSuffix(name, "_blocks") && len(shape) > 2:
		// The name stays, since the same weight in floats may be stored transposed.
		w := &weight{name: name, shape: withLast(shape[:len(shape)-1], 2*product(shape[len(shape)-2:]))}
		return w, g.mxfp4(w, strings.TrimSuffix(name, "_blocks")+"_scales")
	}
	return nil, nil
}

func (g *group) fp4(name, factorSuffix string, convert func(float32) float32) (*weight, error) {
	w, scales := &weight{name: name, shape: withLast(g.codes.Shape, 2*last(g.codes.Shape))}, name+"_scale"
	if slices.Contains(powerTypes, g.all[scales].DType) && !g.has(name+factorSuffix) {
		return w, g.mxfp4(w, scales)
	}
	if err := g.nvfp4(w, scales, "F8_E4M3"); err != nil {
		return nil, err
	}
	return w, g.perMatrix(w, name+factorSuffix, convert)
}

func (g *group) mxfp4(w *weight, scales string) error {
	w.start("mxfp4_hf", 32, g.codes, 4)
	return g.perGroup(w, 32, scales, powerTypes...)
}

func (g *group) nvfp4(w *weight, scales, scaleType string) error {
	w.start("nvfp4_hf", 64, g.codes, 4)
	return g.perGroup(w, 16, scales, scaleType)
}

// tile is the part of a matrix that shares a scale. A size of 0 stands for the matrix's.
type tile struct{ rows, columns int }

func (s *Scheme) fp8(g *group) (*weight, error) {
	w := &weight{name: g.codes.Name, shape: g.codes.Shape}
	name := w.name + "_scale"
	if g.has(name+"_inv") || !g.has(name) && s.inverse {
		name += "_inv" // the inverse of what the weights were multiplied by, so it multiplies too
	}
	scales, err := g.take(name, slices.Concat(floatTypes, powerTypes)...)
	if err != nil {
		return nil, err
	}
	kind, bytes := "e8m0", 1
	if !slices.Contains(powerTypes, scales.DType) {
		kind, bytes, scales = "f32", 4, widen(scales, unchanged)
	}
	stack, rows, columns := w.shape[:len(w.shape)-2], w.shape[len(w.shape)-2], last(w.shape)
	var wanted []string
	for _, t := range s.tiles {
		t = tile{cmp.Or(t.rows, rows), cmp.Or(t.columns, columns)}
		grid := append(slices.Clone(stack), ceilDiv(rows, t.rows), ceilDiv(columns, t.columns))
		if !isGrid(scales.Shape, grid) {
			if text := fmt.Sprint(grid); !slices.Contains(wanted, text) {
				wanted = append(wanted, text)
			}
			continue
		}
		block := widestFP8
		for block > narrowestFP8 && (columns%block != 0 || t.columns%block != 0) {
			block /= 2
		}
		w.start(fmt.Sprintf("fp8_%d_%s", block, kind), block, g.codes, 8)
		w.planes = append(w.planes, plane{
			data: scales.Data, bytes: bytes, rowBytes: bytes * last(grid), tileRows: t.rows, tileBlocks: ceilDiv(t.columns, block),
		})
		return w, nil
	}
	return nil, misshapen(scales, w, strings.Join(wanted, " or "))
}

// isGrid allows a shape to leave out or add axes of size 1 at its end, and ModelOpt's [rows, 1, columns, 1]. It allows
// none elsewhere, since a row of scales could then pass for a column.
func isGrid(shape, grid []int) bool {
	if len(grid) == 2 && slices.Equal(shape, []int{grid[0], 1, grid[1], 1}) {
		return true
	}
	trimmed := func(s []int) []int {
		for len(s) > 0 && last(s) == 1 {
			s = s[:len(s)-1]
		}
		return s
	}
	return slices.Equal(trimmed(shape), trimmed(grid))
}
