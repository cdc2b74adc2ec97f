// Package quantized presents a quantized checkpoint as plain tensors.
//
// Such a checkpoint spreads a weight over several tensors: codes, scales and so on. Here each such group becomes one
// tensor whose rows are blocks of a format in kernels/formats, put together as they are read. A factor of a whole matrix
// that no block has room for becomes the F32 tensor NAME.scale. The package reads no weights and decodes none.
package quantized

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

const cureUnread = "use the unquantized model, a GGUF, or a copy in MLX, FP8, NVFP4 or MXFP4"

// A Scheme is what a checkpoint's settings say of its weights. The zero Scheme is that of plain floats.
type Scheme struct {
	read    func(g *group) (*weight, error) // returns nil for a tensor that is no weight's codes
	tiles   []tile                          // that may share a scale of FP8 codes
	inverse bool                            // FP8 scales are expected under the name weight_scale_inv
	mlx     object
}

// object is a part of a JSON file.
type object map[string]any

func (o object) object(key string) object {
	inner, _ := o[key].(map[string]any)
	return inner
}

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

// count returns 0 for anything but a positive whole number.
func count(v any) int {
	if x, _ := v.(float64); x >= 1 && x <= 1<<30 && x == float64(int(x)) {
		return int(x)
	}
	return 0
}

// Recognize reads config.json, and ModelOpt's hf_quant_config.json or nil. It refuses a scheme that cannot be read.
func Recognize(config, modelOpt map[string]any) (*Scheme, error) {
	top := object(config)
	for _, place := range []struct {
		name     string
		settings any
	}{
		{"quantization in config.json", top["quantization"]},
		{"quantization_config in config.json", top["quantization_config"]},
		{"quantization_config in config.json", top.object("text_config")["quantization_config"]},
		{"compression_config in config.json", top["compression_config"]},
		{"hf_quant_config.json", modelOpt["quantization"]},
	} {
		if place.settings == nil {
			continue
		}
		s := &Scheme{tiles: []tile{{}, {rows: 1}, {1, 32}, {128, 128}}}
		s.read = s.readSmallFloats
		settings, _ := place.settings.(map[string]any)
		if err := s.configure(settings); err != nil {
			return nil, fmt.Errorf("%s says %w, which sinter cannot read; %s", place.name, err, cureUnread)
		}
		return s, nil
	}
	return &Scheme{}, nil
}

// configure fails with the name of what is not supported.
func (s *Scheme) configure(settings object) error {
	_, hasAlgorithm := settings["quant_algo"]
	switch method := settings.text("quant_method"); {
	case method == "mxfp4" || method == "mxfp8":
		return nil
	case method == "fp8":
		if size := settings["weight_block_size"]; size != nil {
			s.tiles, s.inverse = nil, true
			return s.addTile(size)
		}
		return nil
	case method == "compressed-tensors":
		return s.configureCompressed(settings)
	case method == "modelopt" || method == "" && hasAlgorithm:
		return checkModelOpt(settings)
	case method == "" && settings["bits"] != nil && settings["group_size"] != nil:
		s.mlx, s.read = settings, s.readMLX
		return checkMLX(settings)
	case method == "":
		return errors.New("that its weights are quantized by a method with no name")
	default:
		return fmt.Errorf("that its weights are quantized by %.40q", method)
	}
}

func (s *Scheme) addTile(size any) error {
	pair, _ := size.([]any)
	if len(pair) != 2 || count(pair[0]) == 0 || count(pair[1]) == 0 || count(pair[1])%narrowestFP8 != 0 {
		return fmt.Errorf("that its FP8 scales are for blocks of %.40s", fmt.Sprint(size))
	}
	s.tiles = append(s.tiles, tile{count(pair[0]), count(pair[1])})
	return nil
}

func (s *Scheme) configureCompressed(settings object) error {
	if format := cmp.Or(settings.object("sparsity_config").text("format"), "dense"); format != "dense" {
		return fmt.Errorf("that its weights are sparse (%.40q)", format)
	}
	if len(settings.object("transform_config")) > 0 {
		return errors.New("that its weights are rotated (transform_config)")
	}
	groups := settings.object("config_groups")
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		weights := groups.object(name).object("weights")
		var err error
		switch kind, bits := cmp.Or(weights.text("type"), "int"), count(weights["num_bits"]); {
		case weights == nil: // only activations are quantized
		case kind != "float" || bits != 4 && bits != 8:
			err = fmt.Errorf("that its weights are compressed-tensors' %.20q of %d bits", kind, bits)
		case weights["symmetric"] == false:
			err = fmt.Errorf("that its floats of %d bits have zero points", bits)
		case bits == 8 && weights["block_structure"] != nil:
			err = s.addTile(weights["block_structure"])
		case bits == 8 && count(weights["group_size"]) > 0:
			err = s.addTile([]any{1.0, weights["group_size"]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// modelOptAlgorithms has those whose weights stand alone. The others, such as NVFP4_AWQ, also rescale the activations.
var modelOptAlgorithms = []string{
	"", "MIXED_PRECISION", "FP8", "FP8_PER_CHANNEL_PER_TOKEN", "FP8_PB_WO", "MXFP8",
	"NVFP4", "W4A16_NVFP4", "MXFP4", "W4A16_MXFP4", "W4A8_MXFP4_FP8",
}

func checkModelOpt(settings object) error {
	if inner := settings.object("quantization"); inner != nil {
		settings = inner
	}
	algorithms, layers := []string{settings.text("quant_algo")}, settings.object("quantized_layers")
	for _, name := range slices.Sorted(maps.Keys(layers)) {
		algorithms = append(algorithms, layers.object(name).text("quant_algo"))
	}
	for _, name := range algorithms {
		if !slices.Contains(modelOptAlgorithms, name) {
			return fmt.Errorf("that its weights are quantized by ModelOpt's %.40q", name)
		}
	}
	return nil
}
