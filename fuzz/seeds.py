"""Write a target's first inputs into SCRATCH/corpus: `python fuzz/seeds.py TARGET SCRATCH`."""

import ast
import io
import subprocess
import sys
import textwrap
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAGICS = {"zip": b"PK", "gguf": b"GGUF"}
sys.path.insert(0, str(ROOT / "tests"))


def rare_samples(scratch: Path) -> dict[str, bytes]:
    """What changes to the plain samples would seldom arrive at."""
    import gguf
    import numpy as np
    import safetensors.torch
    import torch
    from omegaconf import OmegaConf

    from support.weight_files import torch_bytes, write_gguf

    def add_metadata(writer: gguf.GGUFWriter) -> None:
        writer.add_block_count(2)
        writer.add_custom_alignment(8)
        writer.add_token_scores([0.5] * 20)
        writer.add_array("nested", [[1, 2], [3]])
        writer.add_tensor("q", np.zeros((1, 34), np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q8_0)

    layer = torch.nn.Linear(2, 2)
    layer.register_buffer("passing", torch.ones(1), persistent=False)
    ends = ("lora_down.weight", "lora_up.weight", "dora_scale", "hada_w1_a", "hada_w1_b", "lokr_w1", "lokr_w2_b")
    kohya = {f"lora_unet_mid_{end[:4]}.{end}": torch.ones(2, 2) for end in ends}
    kohya |= {"lora_unet_mid_lora.alpha": torch.tensor(2.0), "lora_te_a.oft_blocks": torch.ones(2, 2, 2)}
    peft = {f"transformer.a.lora_{side}.weight": torch.ones(2, 2) for side in "AB"}
    config = {"lora_adapter_metadata": '{"transformer.r": 2, "transformer.lora_alpha": 4}'}
    objects = {
        "tensors": [torch.quantize_per_tensor(torch.ones(2), 1, 0, torch.qint8), torch.eye(2).to_sparse_csr()],
        "views": [torch.ones(3, 2).T[1:], torch.ones(1).expand(3), torch.ones(1, dtype=torch.complex64).conj()],
        "modules": [torch.compile(layer), layer.weight, torch.Size([1]), torch.float16, torch.nn.Linear],
        "optimizer": {"state": {0: {"step": torch.ones(1)}}, "param_groups": [{"lr": 0.1}]},
        "config": OmegaConf.create({"a": [1]}),
    }
    return {
        "kohya.safetensors": safetensors.torch.save(kohya, {"ss_network_dim": "2"}),
        "peft.safetensors": safetensors.torch.save(peft, config),
        "adapter.pt": torch_bytes({"state_dict": peft}),
        **{f"{name}.pt": torch_bytes({name: value}) for name, value in objects.items()},
        **{
            f"{order.name}.gguf": write_gguf(scratch / "seed.gguf", {}, "a", add_metadata, endianess=order).read_bytes()
            for order in gguf.GGUFEndian
        },
    }


def weight_files(target: str, scratch: Path) -> Iterator[bytes]:
    from support.weight_files import samples, torch_bytes

    legacy_start = torch_bytes(None, legacy=True).partition(b"\x80\x02N.")[0]
    files = samples(scratch) | rare_samples(scratch)
    (scratch / "base.safetensors").write_bytes(files["model.safetensors"])
    for name, content in files.items():
        kind = "safetensors" if name.endswith(".safetensors") else "pickle"
        if target == next((key for key, magic in MAGICS.items() if content.startswith(magic)), kind):
            yield content
        elif target == "pickle" and content.startswith(MAGICS["zip"]):
            # Out of its zip, where a change of length would spoil the directory first.
            archive = zipfile.ZipFile(io.BytesIO(content))
            yield legacy_start + archive.read("archive/data.pkl") + b"]."


def zipped(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file():
                archive.write(path, path.relative_to(folder))
    return content.getvalue()


def sharded_folders(scratch: Path) -> Iterator[bytes]:
    from support import distributed

    (job := scratch / "job").mkdir()
    subprocess.run([sys.executable, distributed.__file__, job], check=True)
    yield from (zipped(folder) for folder in sorted(job.glob("*/*/")))
    yield from (zipped(folder) for folder in sorted(ROOT.parent.glob("shared/cases/deepspeed/zero*/")))


def quantized_folders(scratch: Path) -> Iterator[bytes]:
    from support import quantizers

    for kind in quantizers.LAYERS:
        yield zipped(quantizers.layer(kind).save(scratch / "layer"))


def scripts(scratch: Path) -> Iterator[bytes]:
    """The example workspace's script, and the snippets that the tests check."""
    subprocess.run([sys.executable, ROOT / "examples" / "make_workspace.py", scratch / "workspace"], check=True)
    yield (scratch / "workspace" / "train.py").read_bytes()
    for test in sorted([*ROOT.glob("tests/code/*.py"), *ROOT.glob("tests/editor/*.py")]):
        for node in ast.walk(ast.parse(test.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and "load" in node.value:
                yield f"import torch\n{textwrap.dedent(node.value)}".encode()


if __name__ == "__main__":
    target, scratch = sys.argv[1], Path(sys.argv[2])
    (scratch / "corpus").mkdir(parents=True)
    seeders = {"code": scripts, "sharded": sharded_folders, "quantized": quantized_folders}
    seeder = seeders.get(target, partial(weight_files, target))
    for number, seed in enumerate(seeder(scratch)):
        (scratch / "corpus" / str(number)).write_bytes(seed)
