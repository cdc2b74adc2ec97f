"""Records what the publishers' code computes for the draft heads in heads_test.go.

    python record_heads.py --sglang DIR --dflash FILE

DIR is sglang/srt/models of SGLang 1.0.1, and FILE is dflash/model.py of z-lab/dflash at 44947fb.

DFlash's model runs whole, with its own cache. Its window takes effect only under flash attention, so here a mask
stands in for that. SGLang needs a GPU, so only the `forward` of each of its heads runs, lifted out of its file.
The layer, norms and projection that it calls are transformers', and this script pairs its tokens with hidden values.
"""

import argparse
import ast
import contextlib
import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch
import transformers
from safetensors.torch import load_file, save_file

HERE = Path(__file__).resolve().parent

# For each class of model, SGLang's file and class for its head.
HEADS = {
    "Qwen3_5ForCausalLM": ("qwen3_5_mtp.py", "Qwen3_5ForCausalLMMTP"),
    "Qwen3_5MoeForCausalLM": ("qwen3_5_mtp.py", "Qwen3_5ForCausalLMMTP"),
    "Qwen3NextForCausalLM": ("qwen3_next_mtp.py", "Qwen3NextForCausalLMMTP"),
    "Glm4MoeForCausalLM": ("glm4_moe_nextn.py", "Glm4MoeModelNextN"),
    "DeepseekV3ForCausalLM": ("deepseek_nextn.py", "DeepseekModelNextN"),
}


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def load(folder: Path) -> Any:
    cls = getattr(transformers, read_json(folder / "config.json")["architectures"][0])
    model, loading = cls.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if loading["missing_keys"]:
        sys.exit(f"{folder.name} lacks {sorted(loading['missing_keys'])}")
    return model


def lone_layer(folder: Path, tensors: dict[str, Any], prefix: str) -> Any:
    """Returns the layer under a prefix as a function of a whole sequence."""
    config = read_json(folder / "config.json")
    config |= {"num_hidden_layers": 1, "layer_types": ["full_attention"], "first_k_dense_replace": 0}
    own = {name: x for name, x in tensors.items() if "layers." not in name}
    own |= {"model.layers.0." + name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "config.json").write_text(json.dumps(config))
        save_file(own, Path(scratch, "model.safetensors"), {"format": "pt"})
        stack = load(Path(scratch)).model
    stack.norm = torch.nn.Identity()
    return lambda x: stack(inputs_embeds=x[None], use_cache=False).last_hidden_state[0]


def lift(path: Path, name: str) -> Any:
    """Returns a bare object with the methods of a class that compute, in a world with one device and no scheduler."""
    tree = ast.parse(path.read_text())
    cls = next(node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == name)
    wanted = ("forward", "_project_with_target_hidden")
    cls.body = [node for node in cls.body if isinstance(node, ast.FunctionDef) and node.name in wanted]
    cls.bases = []
    world: dict[str, Any] = {
        "torch": torch,
        "ExitStack": contextlib.ExitStack,
        "is_npu": lambda: False,
        "_is_npu": False,
        "_is_cuda": False,
        "ReplicatedLinear": (),
        "BumpAllocator": MagicMock(),
        "IndexTopKShareState": MagicMock(),
        "get_global_expert_distribution_recorder": MagicMock(),
        "residual_batch": SimpleNamespace(
            start=lambda _: None, complete_output=lambda x, _: x, final_norm=lambda x, _, norm: norm(x)
        ),
    }
    exec("from __future__ import annotations\n" + ast.unparse(cls), world)
    return world[name]()


def build_head(folder: Path, model: Any, sglang: Path) -> Any:
    tensors = {name: x.float() for name, x in load_file(folder / "model.safetensors").items()}
    file, name = HEADS[type(model).__name__]
    head, embed = lift(sglang / file, name), model.model.embed_tokens

    def norm(name: str) -> Any:
        module = deepcopy(model.model.norm)
        module.weight.data = tensors[name + ".weight"]
        return module

    if "mtp.fc.weight" in tensors:
        layer, final, fc = lone_layer(folder, tensors, "mtp.layers.0."), norm("mtp.norm"), tensors["mtp.fc.weight"]
        head.pre_fc_norm_embedding = norm("mtp.pre_fc_norm_embedding")
        head.pre_fc_norm_hidden = norm("mtp.pre_fc_norm_hidden")
        head.fc = lambda x: (x @ fc.T, None) if file == "qwen3_5_mtp.py" else x @ fc.T
        head.model = MagicMock(side_effect=lambda *args: final(layer(args[3])), embed_tokens=embed)
        head.lm_head, head.logits_processor = None, lambda _, hidden, *rest: hidden
        return head
    prefix = f"model.layers.{model.config.num_hidden_layers}."
    layer = lone_layer(folder, tensors, prefix)
    head.embed_tokens, head.embed_input_ids, head.rot_weight = embed, lambda ids, _: embed(ids), None
    head.enorm, head.hnorm = norm(prefix + "enorm"), norm(prefix + "hnorm")
    head.eh_proj = lambda x: x @ tensors[prefix + "eh_proj.weight"].T
    head.decoder = lambda _, x, *rest, **more: (layer(x), None) if file == "deepseek_nextn.py" else layer(x)
    head.shared_head = SimpleNamespace(norm=norm(prefix + "shared_head.norm"))
    return head


def mtp_drafts(folder: Path, rounds: Any, sglang: Path) -> Iterator[Any]:
    """Row j has token j + 1 and hidden value j. Each draft is computed from the start, with no cache."""
    model, batch = load(folder), MagicMock(mm_input_embeds=None)
    head = build_head(folder, model, sglang)
    batch.forward_mode.is_idle.return_value = batch.contains_mm_inputs.return_value = False
    for kept in rounds["Kept"]:
        tokens = rounds["Prompt"][1 : kept + 1]
        hidden = model.model(torch.tensor([rounds["Prompt"][:kept]]), use_cache=False).last_hidden_state[0]
        for wrong in rounds["Wrong"]:
            batch.spec_info.hidden_states = hidden
            guess = head.forward(torch.tensor(tokens), torch.arange(len(tokens)), batch)[-1:]
            yield model.lm_head(guess)
            tokens, hidden = [*tokens, wrong], torch.cat([hidden, guess])


def windowed(module: Any, q: Any, k: Any, v: Any, _: Any, scaling: float, sliding_window: Any, **rest: Any) -> Any:
    """Attends as flash attention does when it is not causal: to less than a window on each side."""
    keys = torch.arange(k.shape[2])
    seen = (keys[-q.shape[2] :, None] - keys).abs() < (sliding_window or len(keys))
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, seen, scale=scaling, enable_gqa=True)
    return out.transpose(1, 2), None


def block_drafts(folder: Path, rounds: Any, source: Path) -> Iterator[Any]:
    """Each round adds the newly kept positions to the drafter's cache, and cuts its block off again."""
    code, model = runpy.run_path(str(source)), load(folder)
    config = transformers.Qwen3Config.from_pretrained(folder / "drafter")
    drafter = code["DFlashDraftModel"](config).float().eval()
    drafter.load_state_dict(load_file(folder / "drafter" / "model.safetensors"))
    transformers.AttentionInterface.register("windowed", windowed)
    config._attn_implementation = "windowed" if config.sliding_window else "eager"
    states = model(torch.tensor([rounds["Prompt"]]), output_hidden_states=True, use_cache=False).hidden_states
    context = code["extract_context_feature"](states, drafter.target_layer_ids)
    cache, before = transformers.DynamicCache(), 0
    for kept in rounds["Kept"]:
        block = [rounds["Prompt"][kept]] + [drafter.mask_token_id] * (drafter.block_size - 1)
        out = drafter(
            target_hidden=context[:, before:kept],
            noise_embedding=model.model.embed_tokens(torch.tensor([block])),
            position_ids=torch.arange(before, kept + len(block))[None],
            past_key_values=cache,
            use_cache=True,
        )
        yield model.lm_head(out[0, 1:])
        cache.crop(-len(block))
        before = kept


def run_tests(exchange: str) -> int:
    command = ["go", "test", "-count=1", "-v", "-run", "TestHeadsAgree", ".", f"-exchange={exchange}"]
    return subprocess.run(command, cwd=HERE).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sglang", type=Path, required=True, metavar="DIR")
    parser.add_argument("--dflash", type=Path, required=True, metavar="FILE")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    with tempfile.TemporaryDirectory() as exchange, torch.no_grad():
        if run_tests(exchange):
            sys.exit("the tests could not write their models; mend what they report above")
        for request in sorted(Path(exchange).glob("*/rounds.json")):
            folder, rounds = request.parent, read_json(request)
            if (folder / "drafter").is_dir():
                drafts = block_drafts(folder, rounds, args.dflash)
            else:
                drafts = mtp_drafts(folder, rounds, args.sglang)
            torch.cat(list(drafts)).numpy().astype("<f4").tofile(f"{folder}.f32")
        sys.exit(run_tests(exchange))


if __name__ == "__main__":
    main()
