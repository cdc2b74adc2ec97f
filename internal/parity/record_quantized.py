"""Records what the libraries that write quantized safetensors make of them, for quantized_test.go.

    python record_quantized.py [NAME ...]

With no NAME it records every case that has no recording. The NAME "blocks" renews testdata/quantized/blocks.

For a case, a library quantizes a tiny model, and testdata/quantized/folders keeps a description of what it saved. The
Go test fills that with random codes and scales. The logits are mlx-lm's, or else transformers' on the weights as the
library expands them. It needs torch, transformers, mlx-lm, compressed-tensors and nvidia-modelopt.
"""

import itertools
import json
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mlx.core as mx
import quantizers as q
import record
import torch

DATA = record.HERE / "testdata" / "quantized"
TESTS = "TestQuantizedFoldersAgree"

Quantize = Callable[[Path, Path], None]


def mlx(**options: Any) -> Quantize:
    return partial(q.quantize_mlx, **options)


def modelopt(recipe: str) -> Quantize:
    return partial(q.quantize_modelopt, recipe=recipe)


def compressed(**presets: str) -> Quantize:
    return partial(q.quantize_compressed, presets=presets)


def mlx_from_mxfp4(source: Path, out: Path) -> None:
    q.quantize_mxfp4(source, source)
    q.quantize_mlx(source, out, bits=8)


# Widths that hold whole blocks, for the configs that have these settings.
WIDTHS = {"intermediate_size": 64, "moe_intermediate_size": 64, "shared_expert_intermediate_size": 64}
WIDE_HEADS = {"linear_value_head_dim": 32, "full_attention_interval": 4}
FLAT_QWEN35 = {"model_type": "qwen3_5", "linear_value_head_dim": 32, "tie_word_embeddings": False}
GLOBAL_HEADS = {"global_head_dim": 32, "num_global_key_value_heads": 1}
MIXED = {"v_proj": {"bits": 6}, "down_proj": {"bits": 5, "group_size": 32}, "k_proj": False, "lm_head": {"bits": 8}}

# Each has a description in testdata/folders to start from, changes to its config, and a quantizer.
# mlx-lm needs some keys that published configs have and transformers no longer writes.
CASES: dict[str, tuple[str, dict[str, Any], Quantize]] = {
    "mlx-llama-mixed": ("llama-biases", {"tie_word_embeddings": False}, mlx(bits=3, modules=MIXED, dtype="float16")),
    "mlx-qwen3-mxfp8": ("qwen3", {}, mlx(mode="mxfp8")),
    "mlx-qwen3moe-nvfp4": (
        "qwen3moe",
        {"num_experts": 5, "head_dim": 16, "moe_intermediate_size": 48},
        mlx(mode="nvfp4", global_scale=True),
    ),
    "mlx-gpt-oss": ("gpt-oss", {}, mlx_from_mxfp4),
    "mlx-gpt2": ("gpt2", {"n_embd": 64, "n_head": 4, "n_ctx": 160}, mlx()),
    "mlx-mixtral": ("mixtral", {}, mlx()),
    "mlx-granitemoe": ("granitemoe", {}, mlx()),
    "mlx-gemma3": ("gemma3-vision", {"vocab_size": 260, "hidden_size": 64}, mlx()),
    "mlx-gemma4": ("gemma4-vision", {"vocab_size": 260}, mlx(group=32)),
    "mlx-gemma4-moe": ("gemma4-moe", GLOBAL_HEADS, mlx()),
    "mlx-deepseek-v3": ("deepseek-v3", {"kv_lora_rank": 32, "qk_nope_head_dim": 32}, mlx(group=32)),
    "mlx-nemotron_h-moe": ("nemotron_h-moe", {"time_step_limit": [0.0, 1e9]}, mlx()),
    "mlx-lfm2": ("lfm2", {"block_dim": 64, "tie_word_embeddings": True}, mlx()),
    "mlx-mistral3": ("mistral3-vision-untied", {"tie_word_embeddings": False}, mlx()),
    "mlx-qwen35-floats": ("qwen35-text", FLAT_QWEN35, mlx(mode="")),
    "mlx-qwen35moe": ("qwen35moe-vision", WIDE_HEADS, mlx(group=32)),
    "mlx-qwen35-cut-blocks": ("qwen35-text", FLAT_QWEN35, mlx(group=64)),
    "mlx-qwen3next": ("qwen3next", {}, mlx()),
    "fp8-qwen3moe": ("qwen3moe", {}, partial(q.quantize_finegrained, weight_block_size=(16, 32))),
    "mxfp4-gpt-oss": ("gpt-oss", {}, q.quantize_mxfp4),
    "modelopt-llama-fp8": ("llama", {}, modelopt("FP8_DEFAULT_CFG")),
    "modelopt-qwen3moe-nvfp4": ("qwen3moe", {}, modelopt("NVFP4_DEFAULT_CFG")),
    "compressed-llama-mixed": (
        "llama",
        {"hidden_size": 192, "intermediate_size": 144},
        compressed(FP8=".*[qo]_proj", FP8_DYNAMIC=".*[kv]_proj", FP8_BLOCK=".*(gate|up)_proj", NVFP4=".*down_proj"),
    ),
    "compressed-gemma4-moe-nvfp4": ("gemma4-moe", {"moe_intermediate_size": 48}, compressed(NVFP4=".*proj")),
    "compressed-qwen35moe-nvfp4": ("qwen35moe-text", {"linear_value_head_dim": 64}, compressed(NVFP4=".*")),
}


def save_floats(base: str, changes: dict[str, Any], folder: Path) -> None:
    config = json.loads((record.HERE / "testdata" / "folders" / f"{base}.json").read_text())["config"]
    text = config.get("text_config", config)
    text |= {key: value for key, value in WIDTHS.items() if key in text} | changes
    config |= changes
    if "rope_theta" in text.get("rope_parameters", {}):
        text["rope_theta"] = text["rope_parameters"]["rope_theta"]
        if "factor" in text["rope_parameters"]:
            text["rope_scaling"] = text["rope_parameters"]
    cls = record.model_class(config["architectures"][0])
    torch.manual_seed(0)
    model = cls(cls.config_class.from_dict(json.loads(json.dumps(config))))
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.uniform_(weight, -((3 / weight.shape[-1]) ** 0.5), (3 / weight.shape[-1]) ** 0.5)
    model.to(torch.bfloat16).save_pretrained(folder, save_original_format=base != "qwen35moe-vision")  # as published
    q.save(folder, config, {name.removeprefix("transformer."): t for name, t in q.load(folder)[1].items()})


def describe(base: str, folder: Path, path: Path) -> None:
    """Gives each tensor's type and shape, and for a scale the value, or the byte, that its elements are near."""
    config, tensors = q.load(folder)
    header = record.saved_header(folder / "model.safetensors")
    alike = defaultdict(list)
    for name in tensors:
        alike[re.sub(r"\.\d+\.", ".#.", name), header[name]["dtype"], tuple(header[name]["shape"])].append(name)
    stored: dict[str, Any] = {}
    for (pattern, dtype, shape), names in alike.items():
        entry: list[Any] = [dtype, shape]
        if re.search(r"(_scale(_2|_inv)?|[._]scales|\.biases)$", pattern) and "per_expert" not in pattern:
            values = torch.stack([tensors[name] for name in names])
            size = (values.view(torch.uint8) if values.element_size() == 1 else values).float().abs().mean()
            entry.append(float(f"{-size if pattern.endswith('biases') else size:.3g}"))
        numbers = [
            sorted({*column}, key=int) for column in zip(*(re.findall(r"\.(\d+)\.", n) for n in names), strict=True)
        ]
        for each in numbers:
            pattern = pattern.replace("#", "{" + ",".join(each) + "}", 1)
        stored[pattern] = entry
    typical = json.loads((record.HERE / "testdata" / "folders" / f"{base}.json").read_text()).get("typical", {})
    lines = ",\n".join(f'  "{name}": {json.dumps(stored[name])}' for name in sorted(stored))
    path.write_text(
        f'{{\n "config": {json.dumps(config)},\n "typical": {json.dumps(typical)},\n "tensors": {{\n{lines}\n }}\n}}\n'
    )


def record_blocks(scratch: Path) -> None:
    """Writes a few rows in each format, named FORMAT.CASE.weight, with the library's values as FORMAT.CASE.values."""
    mx.random.seed(0)
    torch.manual_seed(0)
    settings: dict[str, Any] = {"bits": 4, "group_size": 64}
    arrays: dict[str, Any] = {}
    affine = itertools.product((2, 3, 4, 5, 6, 8), (32, 64, 128), (("f16", mx.float16), ("bf16", mx.bfloat16)))
    for name, mode, bits, group, dtype, columns, more in [
        *((f"mlx_u{b}_{g}_{half}.affine", "affine", b, g, dtype, 2 * g, {}) for b, g, (half, dtype) in affine),
        ("mxfp4_hf.mxfp4", "mxfp4", 4, 32, mx.float32, 64, {}),
        ("fp8_32_e8m0.mxfp8", "mxfp8", 8, 32, mx.float32, 64, {}),
        ("nvfp4_hf.padded", "nvfp4", 4, 16, mx.float32, 96, {}),
        ("nvfp4_hf.scaled", "nvfp4", 4, 16, mx.float32, 128, {"global_scale": mx.array(4.1)}),
    ]:
        settings[name] = {"mode": mode, "bits": bits, "group_size": group}
        parts = mx.quantize(mx.random.normal((2, columns), dtype), **settings[name], **more)
        saved = dict(zip(("weight", "scales", "biases"), parts, strict=False)) | more
        wide = [part.astype(mx.float32) if part.dtype == dtype else part for part in parts]
        saved["values"] = mx.dequantize(*wide, **settings[name], **more, dtype=mx.float32)
        arrays |= {f"{name}.{key}": array for key, array in saved.items()}
    q.save(DATA / "blocks" / "mlx", {"quantization": settings}, {})
    mx.save_safetensors(str(DATA / "blocks" / "mlx" / "model.safetensors"), arrays)

    def write(folder: str, quantize: Quantize, shapes: dict[str, tuple[int, int]]) -> None:
        q.save(scratch, {}, {f"{name}.weight": torch.randn(shape).bfloat16() for name, shape in shapes.items()})
        out = DATA / "blocks" / folder
        quantize(scratch, out)
        config, tensors = q.load(out)
        q.save(out, config, tensors | {name.replace(".weight", ".values"): t for name, t in q.expand(out)[1].items()})

    for group, (kind, scale_format) in itertools.product((32, 64, 128), (("f32", "float"), ("e8m0", "ue8m0"))):
        quantize = partial(q.quantize_finegrained, weight_block_size=(2, group), scale_fmt=scale_format)
        write(f"fp8-{group}-{kind}", quantize, {f"fp8_{group}_{kind}.tiles": (4, 2 * group)})
    shapes = {
        "fp8_64_f32.FP8": (2, 192),
        "fp8_128_f32.FP8_DYNAMIC": (3, 256),
        "fp8_32_f32.FP8_BLOCK": (3, 136),
        "fp8_32_e8m0.MXFP8": (2, 64),
        "mxfp4_hf.MXFP4": (2, 64),
        "nvfp4_hf.NVFP4": (2, 128),
    }
    write("compressed-tensors", compressed(**{n.split(".")[1]: n + "$" for n in shapes}), shapes)


def main() -> None:
    names = sys.argv[1:] or [n for n in CASES if not (record.HERE / "testdata" / "logits" / f"{n}.json").exists()]
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        if "blocks" in names:
            names.remove("blocks")
            record_blocks(scratch / "blocks")
        if not names:
            return
        for name in names:
            base, changes, quantize = CASES[name]
            save_floats(base, changes, scratch / "floats" / name)
            quantize(scratch / "floats" / name, scratch / "saved" / name)
            describe(base, scratch / "saved" / name, DATA / "folders" / f"{name}.json")
        exchange = scratch / "exchange"
        if record.run_tests(TESTS, exchange, names):
            sys.exit("the tests could not write their models; mend what they report above")
        for name in names:
            tokens, out = (exchange / f"{name}.tokens").read_text(), exchange / f"{name}.f32"
            if name.startswith("mlx-"):
                out.write_bytes(q.run_mlx(exchange / name, json.loads(f"[{tokens}]")))
            else:
                q.save(scratch / "expanded" / name, *q.expand(exchange / name))
                record.run_transformers(scratch / "expanded" / name, tokens, out)
        sys.exit(record.run_tests(TESTS, exchange, names))


if __name__ == "__main__":
    main()
