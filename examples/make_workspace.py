"""Writes a small workspace to try weightlint in: `python examples/make_workspace.py [FOLDER]`.

It needs no network and no torch. The weights are random, and are the same on every run.
"""

import io
import json
import pickle
import shutil
import sys
import types
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

HERE = Path(__file__).parent
LAYERS, WIDTH, INNER, VOCABULARY, RANK = 4, 64, 128, 512, 8
SPECIAL_TOKENS = ["<|pad|>", "<|im_start|>", "<|im_end|>"]
BLOCK = {
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (WIDTH // 2, WIDTH),
    "self_attn.v_proj": (WIDTH // 2, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (INNER, WIDTH),
    "mlp.up_proj": (INNER, WIDTH),
    "mlp.down_proj": (WIDTH, INNER),
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
}
#: The modules that the adapter adapts, and the only ones that change between the checkpoints.
TRAINED = ("q_proj", "v_proj")

Weights = dict[str, np.ndarray]
generator = np.random.default_rng(0)


def noise(shape: tuple[int, ...], spread: float = 0.02) -> np.ndarray:
    return generator.normal(0, spread, shape).astype(np.float32)


def trained(weights: Weights) -> list[str]:
    return [name for name in weights if name.split(".")[-2] in TRAINED]


def write_json(path: Path, **fields: object) -> None:
    path.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def write_base(folder: Path) -> Weights:
    shapes = {
        "model.embed_tokens": (VOCABULARY, WIDTH),
        **{f"model.layers.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in BLOCK.items()},
        "model.norm": (WIDTH,),
        "lm_head": (VOCABULARY, WIDTH),
    }
    weights = {f"{name}.weight": noise(shape) + name.endswith("norm") for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    write_json(
        folder / "config.json",
        architectures=["LlamaForCausalLM"],
        model_type="llama",
        num_hidden_layers=LAYERS,
        hidden_size=WIDTH,
        intermediate_size=INNER,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=VOCABULARY,
        tie_word_embeddings=False,
        eos_token_id=SPECIAL_TOKENS.index("<|im_end|>"),
    )
    return weights


def write_adapter(folder: Path, base: Weights) -> None:
    factors = {}
    for name in trained(base):
        module, (rows, columns) = f"base_model.model.{name.removesuffix('.weight')}", base[name].shape
        factors[f"{module}.lora_A.weight"] = noise((RANK, columns), 0.07)
        factors[f"{module}.lora_B.weight"] = noise((rows, RANK), 0.005)
    save_file(factors, folder / "adapter_model.safetensors", {"format": "pt"})
    write_json(
        folder / "adapter_config.json",
        peft_type="LORA",
        task_type="CAUSAL_LM",
        base_model_name_or_path="base",
        r=RANK,
        lora_alpha=2 * RANK,
        target_modules=TRAINED,
    )


def write_checkpoints(folder: Path, weights: Weights) -> None:
    names = trained(weights)
    for epoch in (1, 2):
        weights = weights | {name: weights[name] + noise(weights[name].shape, 0.002) for name in names}
        moments = [
            {"step": np.array(100 * epoch, np.float32), "exp_avg": gradient, "exp_avg_sq": gradient**2}
            for gradient in (noise(weights[name].shape, 0.001) for name in names)
        ]
        group = {"lr": 0.0001, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0, "params": list(range(len(names)))}
        optimizer = {"state": dict(enumerate(moments)), "param_groups": [group]}
        saved = {"epoch": epoch, "step": 100 * epoch, "model": OrderedDict(weights), "optimizer": optimizer}
        torch_save(saved, folder / f"epoch-{epoch}.pt")
    torch_save(OrderedDict((f"module.{name}", array) for name, array in weights.items()), folder / "ddp.pt")


def write_tokenizer(folder: Path, data: Path) -> None:
    rows = map(json.loads, data.read_text(encoding="utf-8").splitlines())
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY - 2,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((text for row in rows for turn in row["messages"] for text in turn.values()), trainer)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    write_json(
        folder / "tokenizer_config.json",
        tokenizer_class="PreTrainedTokenizerFast",
        eos_token="<|im_end|>",
        pad_token="<|pad|>",
        model_max_length=512,
    )


def torch_save(saved: object, path: Path) -> None:
    """What `torch.save` writes, for float32 arrays in the place of tensors."""

    def stand_in(module: str, name: str) -> type:  # A pickle can name only what is importable.
        named = type(name, (), {"__module__": module})
        setattr(sys.modules.setdefault(module, types.ModuleType(module)), name, named)
        return named

    storage_type, rebuild = stand_in("torch", "FloatStorage"), stand_in("torch._utils", "_rebuild_tensor_v2")

    class Pickler(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return NotImplemented
            strides = tuple(stride // value.itemsize for stride in value.strides)
            return rebuild, (value.tobytes(), 0, value.shape, strides, False, OrderedDict())

        def persistent_id(self, value: Any) -> Any:
            if not isinstance(value, bytes):
                return None
            entries[f"data/{(key := len(entries))}"] = value
            return "storage", storage_type, str(key), "cpu", len(value) // 4

    entries: dict[str, bytes] = {}
    Pickler(pickled := io.BytesIO(), protocol=2).dump(saved)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {
            "data.pkl": pickled.getvalue(),
            "byteorder": b"little",
            **entries,
            "version": b"3\n",
        }.items():
            archive.writestr(f"{path.stem}/{name}", content)


def main(out: Path) -> None:
    shutil.copytree(HERE / "sources", out, dirs_exist_ok=True)
    for name in ("base", "adapter", "checkpoints"):
        (out / name).mkdir(exist_ok=True)
    base = write_base(out / "base")
    write_adapter(out / "adapter", base)
    write_checkpoints(out / "checkpoints", base)
    write_tokenizer(out / "tokenizer", out / "data.jsonl")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else HERE / "workspace")
