"""Trains two small vocabularies and records the ids that other implementations give, for recorded_test.go.

Run it in this folder. It needs the packages tokenizers (0.22) and gguf, and llama.cpp's llama-tokenize on the PATH.
"""

import json
import re
import subprocess
import tempfile

import gguf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

TEXT = (
    "Well, it's THEY'RE  turn: 1234567 items cost $3.50 (or ½²)...\n\n  "
    "if x<=y { `parseHTTPHeader`/\r\n\treturn } café cafe\u0301 ﬁn Привет 中文かな नमस्ते   \n"
    "<s>user  <think> so </s> and<think>more  <mask>  tag tags ▁x <0x41> 🙂🙂 "
)
CONTROL = ["<unk>", "<s>", "</s>"]


def train(spell, alphabet, first):
    """Trains on unsplit text, so that merges cross the ends of words and a wrong split changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    lines = [spell(line) for line in re.split(r"</?s>|<0x41>|🙂", TEXT)]
    pairs = [line[i : i + 3] for line in lines for i in range(len(line))]
    trainer = trainers.BpeTrainer(vocab_size=len(first) + len(alphabet) + 300, initial_alphabet=alphabet, special_tokens=first)
    tokenizer.train_from_iterator(lines + pairs, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return {"type": "BPE", "vocab": model["vocab"], "merges": model["merges"]}


def added(vocab, *extra):
    entries = [{"content": text, "special": True} for text in CONTROL] + [{"content": "<think>"}, *extra]
    flags = dict.fromkeys(["special", "normalized", "lstrip", "rstrip", "single_word"], False)
    fresh = iter(range(len(vocab), 1 << 20))
    return [flags | e | {"id": vocab[e["content"]] if e["content"] in vocab else next(fresh)} for e in entries]


def step(kind, **fields):
    return {"type": kind, **fields}


def pre(*steps):
    return {"pre_tokenizer": step("Sequence", pretokenizers=list(steps))}


def byte_level(prefix=False, regex=False):
    return step("ByteLevel", add_prefix_space=prefix, use_regex=regex, trim_offsets=False)


def metaspace(scheme, split):
    return pre(step("Metaspace", replacement="▁", prepend_scheme=scheme, split=split))


whole = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
BYTES = train(lambda s: "".join(w for w, _ in whole.pre_tokenize_str(s)), pre_tokenizers.ByteLevel.alphabet(), CONTROL)
PIECES = train(lambda s: s.replace(" ", "▁"), [], CONTROL + [f"<0x{b:02X}>" for b in range(256)])
PIECES |= {"unk_token": "<unk>", "byte_fallback": True, "merges": [" ".join(m) for m in PIECES["merges"]]}
BASES = {
    "bytes": {"model": BYTES, "added_tokens": added(BYTES["vocab"])} | pre(byte_level(regex=True)),
    "pieces": {"model": PIECES, "added_tokens": added(PIECES["vocab"])} | metaspace("never", False),
}

marks = step("Replace", pattern={"String": " "}, content="▁")
legacy = {"normalizer": step("Sequence", normalizers=[step("Prepend", prepend="▁"), marks]), "pre_tokenizer": None}
stripping = added(BYTES["vocab"], {"content": "<mask>", "lstrip": True, "rstrip": True}, {"content": "tag", "single_word": True})
VARIANTS = {
    "gpt2": ("bytes", {}),
    "prefix space": ("bytes", pre(byte_level(True, True))),
    "ignore_merges": ("bytes", {"model": {"ignore_merges": True, "merges": BYTES["merges"][:40]}}),
    "single digits": ("bytes", pre(step("Digits", individual_digits=True), byte_level())),
    "falcon": ("bytes", pre(step("Punctuation", behavior="Contiguous"), byte_level(regex=True), step("Digits", individual_digits=False))),
    "stripping": ("bytes", {"added_tokens": stripping}),
    "llama 2": ("pieces", legacy),
    "normalized token": ("pieces", legacy | {"added_tokens": added(PIECES["vocab"], {"content": "<mask>", "normalized": True})}),
    "gemma": ("pieces", {"normalizer": marks} | pre(step("Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False))),
    "metaspace first": ("pieces", metaspace("first", False)),
    "metaspace split": ("pieces", metaspace("always", True)),
    "unknown": ("pieces", {"model": {"byte_fallback": False}}),
    "fused unknown": ("pieces", {"model": {"byte_fallback": False, "fuse_unk": True}}),
    "dropped": ("pieces", {"model": {"byte_fallback": False, "unk_token": None}}),
}
for form in ["NFC", "NFD", "NFKC", "NFKD"]:
    VARIANTS[form] = ("bytes", {"normalizer": step(form)})
for how in ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]:
    for invert in [False, True]:
        split = step("Split", pattern={"Regex": r"[\s.]|\p{N}{2}"}, behavior=how, invert=invert)
        VARIANTS[how + " inverted" * invert] = ("bytes", pre(split, byte_level()))


def from_tokenizers(base, change):
    file = BASES[base] | change | {"model": BASES[base]["model"] | change.get("model", {})}
    tokenizer = Tokenizer.from_str(json.dumps(file))
    special = tokenizer.encode(TEXT, add_special_tokens=False).ids
    tokenizer.encode_special_tokens = True
    return {"base": base, "change": change, "special": special, "plain": tokenizer.encode(TEXT, add_special_tokens=False).ids}


def from_llama_cpp(base, kind, name=None, space_prefix=None):
    model = BASES[base]["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    tokens += [] if "<think>" in tokens else ["<think>"]
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        out = gguf.GGUFWriter(file.name, "llama")
        out.add_tokenizer_model(kind)
        out.add_token_list(tokens)
        out.add_token_types([3 if t in CONTROL else 4 if t == "<think>" else 6 if re.fullmatch("<0x..>", t) else 1 for t in tokens])
        if name:
            out.add_tokenizer_pre(name)
            out.add_token_merges([" ".join(m) for m in model["merges"]])
        elif kind == "gemma4":  # llama.cpp never merges a newline with other text
            out.add_token_merges([m for m in model["merges"] if "\n" not in m or not m.strip(" \n")])
        else:
            out.add_token_scores([-float(i) for i in range(len(tokens))])
            out.add_add_space_prefix(space_prefix)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.close()
        command = ["llama-tokenize", "-m", file.name, "--stdin", "--ids", "--no-bos", "--no-escape", "--log-disable"]
        ids = json.loads(subprocess.run(command, input=TEXT.encode(), capture_output=True, check=True).stdout)
    settings = {"pre": name, "spacePrefix": space_prefix, "withinLines": kind == "gemma4"}
    return {"base": base, "model": kind, "special": ids} | {k: v for k, v in settings.items() if v}


# llama.cpp b9222 lacks minicpm5 and only approximates the others, so these use the patterns of the models' tokenizer.json.
GPT4O = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MINICPM5 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}+| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
TEKKEN = GPT4O.replace("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "").replace("{1,3}", "")
ORIGINALS = {
    "kanana2": [GPT4O],
    "minimax-m2": [GPT4O],
    "gpt-4o": [GPT4O],
    "llama4": [GPT4O],
    "tekken": [TEKKEN],
    "pixtral": [TEKKEN],
    "minicpm5": [r"\p{N}{1,3}", MINICPM5],
}


def from_patterns(name):
    splits = [step("Split", pattern={"Regex": p}, behavior="Isolated", invert=False) for p in ORIGINALS[name]]
    change = pre(*splits, byte_level()) | {"model": {"ignore_merges": name in ["tekken", "pixtral", "minicpm5"]}}
    return {"base": "bytes", "model": "gpt2", "pre": name, "special": from_tokenizers("bytes", change)["special"]}


def write(path, entries):
    lines = [json.dumps(k) + ":" + json.dumps(v, ensure_ascii=False, separators=(",", ":")) for k, v in entries.items()]
    with open(path, "w", encoding="utf-8") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


presets = re.findall(r'^\t"([^"]+)": +\{patterns', open("../presets.go", encoding="utf-8").read(), re.M)
write("vocabularies.json", {"text": TEXT} | BASES)
write("folder.json", {name: from_tokenizers(*variant) for name, variant in VARIANTS.items()})
write(
    "gguf.json",
    {name: from_patterns(name) if name in ORIGINALS else from_llama_cpp("bytes", "gpt2", name) for name in presets}
    | {f"SentencePiece, prefix {flag}": from_llama_cpp("pieces", "llama", space_prefix=flag) for flag in [True, False]}
    | {"gemma4": from_llama_cpp("pieces", "gemma4")},
)
