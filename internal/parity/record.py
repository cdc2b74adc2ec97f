"""Records what transformers and llama.cpp compute, for the Go tests beside this file.

    python record.py [--llama COMMAND --llama-exact COMMAND] [NAME ...]

With no NAME it records every case that has no recording. A case is a tiny shape, or a file in testdata/folders.
To add a folder, write testdata/folders/NAME.json as one of these, and the recorder completes it:

    {"class": "LlamaForCausalLM", "overrides": {"mlp_bias": true}}   config.json will be what transformers saves
    {"config": {"architectures": ["LlamaForCausalLM"], ...}}         config.json stays as written, older keys and all

Either may add "typical": {"q_norm.weight": 0.3}, where weights near one would make the model chaotic.
Folders need torch and transformers. Shapes need both commands, in which {model}, {tokens} and {out} are filled in.
Each must write every position's logits as float32, without flash attention.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TESTS = "Test(Folders|.*Shapes)Agree"

# What "overrides" starts from, as far as the class has these settings.
TINY = {
    "vocab_size": 260,
    "hidden_size": 64,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def model_class(name: str) -> Any:
    import transformers  # slow, and shapes do not need it

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, name)


def saved_header(file: Path) -> dict[str, Any]:
    data = file.read_bytes()
    header: dict[str, Any] = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    header.pop("__metadata__", None)
    return header


def saved_shapes(file: Path) -> dict[str, list[int]]:
    """Lists a file's tensors. Those that differ only in their first number share an entry, as in layers.{0,1}.w."""
    shapes: dict[str, list[int]] = {}
    numbers: dict[tuple[str, str, tuple[int, ...]], list[int]] = defaultdict(list)
    for name, tensor in saved_header(file).items():
        if match := re.fullmatch(r"(.*?\.)(\d+)(\..*)", name):
            numbers[match[1], match[3], tuple(tensor["shape"])].append(int(match[2]))
        else:
            shapes[name] = tensor["shape"]
    for (before, after, shape), found in numbers.items():
        shapes[before + "{" + ",".join(map(str, sorted(found))) + "}" + after] = list(shape)
    return shapes


def complete(path: Path, scratch: Path) -> None:
    """Gives a description the tensors that save_pretrained writes, and its config if it has none."""
    draft = json.loads(path.read_text())
    if "tensors" in draft:
        return
    scratch.mkdir(parents=True)
    if "config" in draft:
        cls = model_class(draft["config"]["architectures"][0])
        (scratch / "config.json").write_text(json.dumps(draft["config"]))
        config = cls.config_class.from_pretrained(scratch)
    else:
        cls = model_class(draft["class"])
        tiny = {key: value for key, value in TINY.items() if hasattr(cls.config_class, key)}
        config = cls.config_class(**tiny | draft.get("overrides", {}))
    cls(config).save_pretrained(scratch)
    objects = {
        "config": draft.get("config") or json.loads((scratch / "config.json").read_text()),
        "tensors": saved_shapes(scratch / "model.safetensors"),
    }
    if "typical" in draft:
        objects["typical"] = draft["typical"]
    fields = [f' "dtype": "{draft.get("dtype", "BF16")}"', f' "shards": {draft.get("shards", 1)}']
    for name, members in objects.items():
        lines = ",\n".join(f'  "{key}": {json.dumps(members[key])}' for key in sorted(members))
        fields.append(f' "{name}": {{\n{lines}\n }}')
    path.write_text("{\n" + ",\n".join(fields) + "\n}\n")


def run_transformers(folder: Path, tokens: str, out: Path) -> None:
    import torch

    cls = model_class(json.loads((folder / "config.json").read_text())["architectures"][0])
    model, loading = cls.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if loading["missing_keys"]:
        sys.exit(f"{folder.name} lacks {sorted(loading['missing_keys'])}; remove its tensors to have them listed anew")
    with torch.no_grad():
        logits = model(input_ids=torch.tensor([json.loads(f"[{tokens}]")]), use_cache=False).logits
    logits.numpy().astype("<f4").tofile(out)


def run_llama(template: str, model: Path, tokens: str, out: Path) -> None:
    command = [word.format(model=model, tokens=tokens, out=out) for word in shlex.split(template)]
    if subprocess.run(command).returncode:
        sys.exit(f"llama.cpp could not run {model.name}; its shape must have every key that llama.cpp needs")


def run_tests(tests: str, exchange: Path, names: list[str]) -> int:
    renew = "|".join(re.escape(name) + "(-F32|-Q4_K_M)?" for name in names)
    command = ["go", "test", "-count=1", "-run", tests, ".", f"-exchange={exchange}", f"-renew={renew}"]
    return subprocess.run(command, cwd=HERE).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a case to record, even if it has a recording")
    parser.add_argument("--llama", metavar="COMMAND", help="llama.cpp on the file as it is, with an F16 cache")
    parser.add_argument("--llama-exact", metavar="COMMAND", help="llama.cpp on the file as F32, with an F32 cache")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        for description in sorted((HERE / "testdata" / "folders").glob("*.json")):
            complete(description, Path(scratch, "saved", description.stem))
        exchange = Path(scratch, "exchange")
        if run_tests(TESTS, exchange, args.names):
            sys.exit("the tests could not write their models; mend what they report above")
        requests = sorted(exchange.glob("*.tokens"))
        if not requests:
            sys.exit("there is nothing to record; name a tiny shape, or a file in testdata/folders without its .json")
        for request in requests:
            name, tokens = request.stem, request.read_text()
            if (exchange / name).is_dir():
                run_transformers(exchange / name, tokens, exchange / f"{name}.f32")
            elif args.llama and args.llama_exact:
                run_llama(args.llama_exact, exchange / f"{name}.gguf", tokens, exchange / f"{name}.f32")
                run_llama(args.llama, exchange / f"{name}.gguf", tokens, exchange / f"{name}.rounded.f32")
            else:
                print(f"left out {name}, which needs --llama and --llama-exact")
                continue
            print(f"computed {name}", flush=True)
        sys.exit(run_tests(TESTS, exchange, args.names))


if __name__ == "__main__":
    main()
