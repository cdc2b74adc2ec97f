"""Drives the libraries that write quantized safetensors, for record_quantized.py.

Each quantize function turns a folder of floats into a quantized one. expand undoes it, with the same library.
"""

import copy
import json
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx_lm.utils
import torch
import transformers
from compressed_tensors import ModelCompressor
from compressed_tensors import quantization as ct
from compressed_tensors.compressors.mx_utils import decompress_mx_scale
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from compressed_tensors.utils import match_name
from mlx_lm.models.switch_layers import SwitchLinear
from modelopt.torch import quantization as mtq
from modelopt.torch.export import export_hf_checkpoint
from modelopt.torch.quantization.qtensor import FP8QTensor, MXFP4QTensor, MXFP8QTensor, NVFP4QTensor
from safetensors.torch import load_file, save_file
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer

Config = dict[str, Any]
Tensors = dict[str, Any]


def load(folder: Path) -> tuple[Config, Tensors]:
    return json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")


def save(folder: Path, config: Config, tensors: Tensors) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, sort_keys=True) + "\n")
    save_file({name: t.contiguous() for name, t in tensors.items()}, folder / "model.safetensors", {"format": "pt"})


def is_projection(name: str, tensor: Any) -> bool:
    kept = ("embed", "lm_head", "gate.weight", "router", "visual")
    return tensor.ndim == 2 and name.endswith(".weight") and not any(word in name for word in kept)


def quantize_mlx(source: Path, out: Path, mode: str = "affine", bits: int = 0, group: int = 0, **more: Any) -> None:
    """With modules, those whose names end in one of its keys get settings of their own. Mode "" keeps floats."""
    model, config = mlx_lm.utils.load_model(source)
    model.set_dtype(getattr(mx, more.pop("dtype", "bfloat16")))
    if modules := more.pop("modules", None):
        more["quant_predicate"] = lambda path, _: modules.get(path.split(".")[-1], True)
    if mode:
        model, config = mlx_lm.utils.quantize_model(model, config, group, bits, mode=mode, **more)
    mlx_lm.utils.save_model(out, model)
    mlx_lm.utils.save_config(config, out / "config.json")


def expand_experts(experts: Any) -> Any:
    plain = SwitchLinear(experts.input_dims, experts.output_dims, experts.num_experts, bias=False)
    parts = zip(experts.weight, experts.scales, experts.global_scale, strict=True)
    plain.weight = mx.stack([mx.dequantize(w, s, mode="nvfp4", global_scale=g, dtype=mx.float32) for w, s, g in parts])
    return plain


def run_mlx(folder: Path, tokens: list[int]) -> bytes:
    model, _ = mlx_lm.utils.load_model(folder)
    model.set_dtype(mx.float32)
    for _, module in model.named_modules():
        for name, experts in module.children().items():
            if getattr(experts, "global_scale", None) is not None:  # MLX multiplies by these only on a GPU
                module[name] = expand_experts(experts)
    return bytes(memoryview(mx.contiguous(model(mx.array([tokens])).astype(mx.float32))))


def quantize_finegrained(source: Path, out: Path, **options: Any) -> None:
    config, tensors = load(source)
    settings = transformers.FineGrainedFP8Config(**options)
    quantizer = Fp8Quantize(FineGrainedFP8HfQuantizer(settings))
    tensors |= quantizer.convert({name: t for name, t in tensors.items() if is_projection(name, t) or t.ndim == 3})
    save(out, config | {"quantization_config": settings.to_dict()}, tensors)


def quantize_mxfp4(source: Path, out: Path) -> None:
    config, tensors = load(source)
    for name in [name for name, t in tensors.items() if t.ndim == 3]:
        matrices = tensors.pop(name).transpose(1, 2).contiguous()
        codes, scales = MXFP4QTensor.quantize(matrices, 32)
        tensors[name + "_blocks"] = codes._quantized_data.reshape(*matrices.shape[:2], -1, 16)
        tensors[name + "_scales"] = scales.reshape(*matrices.shape[:2], -1)
    save(out, config | {"quantization_config": {"quant_method": "mxfp4"}}, tensors)


def quantize_modelopt(source: Path, out: Path, recipe: str) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.bfloat16)
    mtq.quantize(model, copy.deepcopy(getattr(mtq, recipe)), lambda m: m(torch.arange(256)[None]))
    export_hf_checkpoint(model, export_dir=out)


def calibrate(linear: Any) -> None:
    """Sets scales from the largest weights, which the library leaves to its callers."""
    args, weight = linear.quantization_scheme.weights, linear.weight.data
    rows, columns = args.block_structure or (1, args.group_size or weight.shape[1])
    if args.strategy == "tensor":
        rows = weight.shape[0]
    largest = torch.nn.functional.max_pool2d(weight.abs().float()[None], (rows, columns), ceil_mode=True)[0]
    factor = getattr(linear, "weight_global_scale", None)
    if factor is not None:
        factor.data = generate_gparam(-largest.max(), largest.max())
    scales, _ = calculate_qparams(-largest, largest, args, factor)
    linear.weight_scale.data = scales.reshape(linear.weight_scale.shape).to(linear.weight_scale.dtype)


def quantize_compressed(source: Path, out: Path, presets: dict[str, str]) -> None:
    """Each preset is for the modules that a pattern matches. The model is only a tree of the file's matrices,
    so that each expert is a module, as llm-compressor arranges it."""
    config, tensors = load(source)
    model = torch.nn.Module()
    for name in [name for name, t in tensors.items() if t.ndim == 2]:
        *path, leaf, _ = name.split(".")
        parent = model
        for part in path:
            if not hasattr(parent, part):
                parent.add_module(part, torch.nn.Module())
            parent = getattr(parent, part)
        linear = torch.nn.Linear(*reversed(tensors[name].shape), bias=False, dtype=tensors[name].dtype)
        linear.weight.data = tensors.pop(name)
        parent.add_module(leaf, linear)
    groups = {preset: ct.preset_name_to_scheme(preset, ["re:" + pattern]) for preset, pattern in presets.items()}
    ct.apply_quantization_config(model, ct.QuantizationConfig(config_groups=groups))
    for module in model.modules():
        if hasattr(module, "quantization_scheme"):
            calibrate(module)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    activations = {name: torch.ones_like(t) for name, t in model.state_dict().items() if ".input_" in name}
    save(out, config, tensors | model.state_dict() | activations)
    compressor.update_config(str(out))


def expand_compressed(settings: Config, name: str, tensors: Tensors) -> Any:
    module = name.removesuffix(".weight")
    (group,) = (g for g in settings["config_groups"].values() if any(match_name(module, t) for t in g["targets"]))
    codes, scales = tensors.pop(name, None), tensors.pop(name + "_scale")
    if codes is None:
        packed = tensors.pop(name + "_packed")
        codes = unpack_fp4_from_uint8(packed, packed.shape[0], 2 * packed.shape[1], torch.float32)
    if scales.dtype == torch.uint8:
        scales = decompress_mx_scale(scales)
    args, factor = ct.QuantizationArgs(**group["weights"]), tensors.pop(name + "_global_scale", None)
    return ct.dequantize(codes, scales.float(), args=args, global_scale=factor, dtype=torch.float32)


def expand_modelopt(name: str, tensors: Tensors) -> Any:
    codes, scales = tensors.pop(name), tensors.pop(name + "_scale")
    if codes.dtype == torch.uint8:
        weight = NVFP4QTensor((codes.shape[0], 2 * codes.shape[1]), torch.float32, codes)
        return weight.dequantize(scale=scales, double_scale=tensors.pop(name + "_scale_2"), block_sizes={-1: 16})
    if scales.dtype == torch.uint8:
        return MXFP8QTensor(codes.shape, torch.float32, codes).dequantize(scale=scales)
    weight = FP8QTensor(codes.shape, torch.float32, codes)
    if scales.ndim == 4:
        return weight.dequantize(scale=scales[:, 0, :, 0], block_sizes={-1: 128, -2: 128})
    return weight.dequantize(scale=scales.reshape(-1, 1))


def expand(source: Path) -> tuple[Config, Tensors]:
    """Gives the model in float32, without the scales of its activations."""
    config, tensors = load(source)
    settings = config.pop("quantization_config")
    for name in list(tensors):
        if name.endswith("_scales"):
            weight = name.removesuffix("_scales")
            blocks = tensors.pop(weight + "_blocks")
            tensors[weight] = convert_moe_packed_tensors(blocks, tensors.pop(name), dtype=torch.float32)
        elif name.endswith("_scale_inv"):
            weight = name.removesuffix("_scale_inv")
            tensors[weight] = Fp8Dequantize(None)._dequantize_one(tensors[weight], tensors.pop(name), torch.float32)
        elif name.endswith(".weight_scale"):
            weight = name.removesuffix("_scale")
            if settings["quant_method"] == "modelopt":
                tensors[weight] = expand_modelopt(weight, tensors)
            else:
                tensors[weight] = expand_compressed(settings, weight, tensors)
    return config, {name: t.float() for name, t in tensors.items() if not name.endswith("_scale") or "expert_" in name}
