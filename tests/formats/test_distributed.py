"""Distributed checkpoints, against what torch and DeepSpeed gather from the same files."""

import os
import pickle
import random
import shutil
import subprocess
import sys

import pytest
import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard

from support import distributed
from support.command import weightlint
from support.inputs import shared
from support.tensor_bytes import chunks_of
from weightlint import check, convert, diff, fit, formats, inspect, stats
from weightlint.formats import rank_limits
from weightlint.formats.checkpoint import Piece, Tensor
from weightlint.formats.distributed import joining
from weightlint.formats.source import Fault
from weightlint.records import WeightlintError, has_error

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is", "ignore:Detected an existing")
OF_THE_WEIGHTS = ["safetensors", "dcp-without-collectives", "dtensor"]


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    subprocess.run([sys.executable, distributed.__file__, folder], check=True, env=os.environ | loopback, timeout=600)
    return folder


@pytest.fixture
def copy_of(job, tmp_path):
    def copy(name):
        source = shared(f"cases/deepspeed/{name}") if name.startswith("zero") else job / "fsdp" / name
        folder = shutil.copytree(source, tmp_path / "ckpt", copy_function=shutil.copyfile)
        for inner in folder, *folder.glob("*/"):
            inner.chmod(0o755)
        return folder

    return copy


def codes(report):
    return [finding.code for finding in report.findings]


def assert_converts_to(source, out, wanted):
    convert(source, out)
    written = safetensors.torch.load_file(out)
    assert written.keys() == wanted.keys()
    for name, tensor in wanted.items():
        assert written[name].dtype == tensor.dtype and torch.equal(written[name], tensor), name


@pytest.mark.parametrize("parallelism", ["fsdp", "fsdp-tp"])
@pytest.mark.parametrize("storage", OF_THE_WEIGHTS)
def test_the_ranks_files_are_what_torch_gathers(job, tmp_path, parallelism, storage):
    folder, whole = job / parallelism / storage, job / parallelism / "whole.pt"

    assert_converts_to(folder, tmp_path / "out.safetensors", torch.load(whole))
    assert weightlint("diff", folder, whole).status == 0
    assert fit(folder, whole).fits
    assert inspect(folder).sharding.ranks == 4
    assert not [finding for finding in check([folder]).findings if finding.severity != "info"]


@pytest.mark.parametrize("parallelism", ["fsdp", "fsdp-tp"])
def test_a_training_state_is_the_tree_that_torch_consolidates(job, tmp_path, parallelism):
    folder = job / parallelism / "dcp"
    dcp_to_torch_save(folder, tmp_path / "whole.pt")
    ours, theirs = inspect(folder), inspect(tmp_path / "whole.pt")

    assert (ours.format, ours.training.step, ours.findings) == ("dcp", 7, ())
    assert (ours.tensors, ours.top_level) == (theirs.tensors, theirs.top_level)
    assert weightlint("diff", folder, tmp_path / "whole.pt").status == 0


def test_checkpoints_of_different_world_sizes_compare_in_place(job, tmp_path):
    state = torch.load(job / "fsdp" / "whole.pt")
    state["embed.weight"][36, 5] += 1
    dcp.save(state, checkpoint_id=tmp_path / "alone", no_dist=True)

    assert [change.name for change in diff(job / "fsdp" / "dtensor", tmp_path / "alone").changed] == ["embed.weight"]


@pytest.mark.parametrize("stage", ["zero2", "zero3"])
def test_deepspeed_is_what_its_own_script_joins(tmp_path, stage):
    folder = shared(f"cases/deepspeed/{stage}")

    assert_converts_to(folder, tmp_path / "out.safetensors", torch.load(f"{folder}-full.pt"))
    assert "moments are left out" in weightlint("inspect", folder / "global_step2").out
    assert check([folder]).findings == ()


def test_zero_2_without_its_optimizer_files_has_the_weights_of_training(copy_of, tmp_path):
    folder = copy_of("zero2")
    for path in folder.glob("*/*optim_states.pt"):
        path.unlink()
    (model_file,) = folder.glob("*/*.pt")

    assert_converts_to(folder, tmp_path / "out.safetensors", torch.load(model_file)["module"])
    assert "no fp32 copy" in inspect(folder).sharding.caveat


def test_deepspeed_under_tensor_parallelism_is_not_taken_for_one_model(copy_of):
    step = copy_of("zero2") / "global_step2"
    shutil.copy(step / "mp_rank_00_model_states.pt", step / "mp_rank_01_model_states.pt")

    assert codes(inspect(step)) == ["unsupported-format"]
    assert "unsupported-format" in codes(check([step]))
    assert inspect(step / "mp_rank_00_model_states.pt").sharding.whole is None


PLACEMENTS = st.sampled_from([Replicate(), Shard(0), Shard(1), _StridedShard(0, split_factor=2)])


@settings(max_examples=12)
@given(
    axes=st.lists(st.tuples(st.integers(1, 3), PLACEMENTS), min_size=1, max_size=2),
    shape=st.tuples(st.integers(1, 14), st.integers(1, 5)),
)
def test_any_placement_of_a_dtensor(tmp_path_factory, axes, shape):
    whole = torch.arange(float(shape[0] * shape[1])).reshape(shape)
    mesh_shape, placements = zip(*axes, strict=True)
    folder = distributed.save_ranks({"w": whole}, tmp_path_factory.mktemp("ranks"), mesh_shape, placements)
    checkpoint = formats.read(folder)

    assert checkpoint.findings == ()
    assert b"".join(chunks_of(checkpoint.tensors["w"], 24)) == whole.numpy().tobytes()


def test_terms_of_a_sum_are_not_taken_for_values(tmp_path):
    for rank in range(2):
        with distributed.as_rank(rank, (2,)) as mesh:
            torch.save({"w": DTensor.from_local(torch.ones(4), mesh, [Partial()])}, tmp_path / f"rank{rank}.pt")

    assert stats(tmp_path).tensors[0].unread


def test_numbers_in_names_are_ranks_only_if_the_files_say_so(tmp_path):
    state = {"w": torch.randn(5, 3)}
    ranks = distributed.save_ranks(state, tmp_path / "ranks", (2,), [Shard(0)], "part-{}-of-2.pt")
    (epochs := tmp_path / "epochs").mkdir()
    for epoch in range(2):
        shutil.copy(ranks / "part-0-of-2.pt", epochs / f"epoch-{epoch}.pt")

    assert_converts_to(ranks, tmp_path / "out.safetensors", state)
    assert not formats.is_model_folder(epochs)


def test_several_steps_in_one_folder_stay_apart(tmp_path):
    steps = {f"step{number}": torch.randn(5) for number in (10, 20)}
    for step, tensor in steps.items():
        distributed.save_ranks({"w": tensor}, tmp_path / "run", (2,), [Shard(0)], step + "_rank{}.pt")

    assert_converts_to(tmp_path / "run", tmp_path / "out.safetensors", {f"{step}.w": steps[step] for step in steps})


def test_a_missing_replica_is_named_and_loses_no_value(tmp_path):
    state = {"w": torch.randn(5, 3)}
    folder = distributed.save_ranks(state, tmp_path / "ckpt", (2, 2), [Replicate(), Shard(0)])
    (folder / "rank_1.pt").unlink()

    (finding,) = inspect(folder).findings
    assert (finding.severity, "rank 1" in finding.message) == ("warning", True)
    assert_converts_to(folder, tmp_path / "out.safetensors", state)


@pytest.mark.parametrize(
    ("storage", "lost", "said"),
    [
        ("dcp", "__1_0.distcp", "(rank 1)"),
        ("dcp", ".metadata", "`.metadata`"),
        ("dcp-without-collectives", "__1*", "pieces of `embed.weight`"),
        ("safetensors", "shard-00002-*", "rank 1"),
        ("dtensor", "model_*_3.pt", "rank 3"),
        ("zero2", "*/*rank_0_mp*", "rank 0"),
        ("zero3", "*/bf16*rank_1_*", "rank 1"),
        ("zero3", "*/*optim_states.pt", "ranks 0, 1 and 2"),
        ("zero3", "*/*model_states.pt", "`model_states.pt`"),
    ],
)
def test_what_is_missing_is_named_and_nothing_passes(copy_of, tmp_path, storage, lost, said):
    folder = copy_of(storage)
    for path in folder.glob(lost):
        path.unlink()

    (finding,) = inspect(folder).findings
    assert finding.code == "missing-shard" and said in finding.message
    assert codes(check([folder])).count("missing-shard") == 1
    for command in ("stats", folder), ("diff", folder, folder), ("convert", folder, tmp_path / "out.safetensors"):
        assert weightlint(*command).status == 1
    assert not (tmp_path / "out.safetensors").exists()


def test_the_tensors_that_a_lost_file_spares_are_still_measured(copy_of):
    folder = copy_of("dcp")
    (folder / "__2_0.distcp").unlink()

    report = stats(folder)

    means = {tensor.name: tensor.mean for tensor in report.tensors}
    assert codes(report) == ["missing-shard"]
    assert means["model.embed.weight"] is None
    assert means["model.head.weight"] is not None  # Its two rows are with ranks 0 and 1.


@pytest.mark.parametrize(
    ("storage", "part"),
    [("safetensors", "shard-00002-*"), ("dtensor", "model_*_1.pt"), ("zero3", "*/zero_pp_rank_1_*")],
)
def test_one_ranks_file_leads_to_the_whole(copy_of, storage, part):
    (path,) = copy_of(storage).glob(part)
    report = inspect(path)

    assert (report.kind, report.sharding.whole) == ("One rank's part", str(path.parent))
    assert "one-rank" in codes(report)


def test_one_ranks_dtensors_are_not_converted(copy_of, tmp_path):
    with pytest.raises(WeightlintError, match="Name its folder"):
        convert(copy_of("dtensor") / "model_world_size_4_rank_0.pt", tmp_path / "out.safetensors")


def test_a_distcp_file_stands_for_its_checkpoint(job):
    folder = job / "fsdp" / "dcp"
    report = inspect(folder / "__2_0.distcp")

    assert (report.path, report.tensors, codes(report)) == (str(folder), inspect(folder).tensors, ["one-rank"])


def test_a_trainers_folder_leads_to_its_fsdp_model_unless_it_has_gathered_weights(job, tmp_path):
    shutil.copytree(job / "fsdp" / "dcp", tmp_path / "pytorch_model_fsdp_0")
    torch.save({}, tmp_path / "rng_state_0.pth")
    assert inspect(tmp_path).format == "dcp"

    safetensors.torch.save_file({"w": torch.ones(1)}, tmp_path / "model.safetensors")
    assert inspect(tmp_path).format == "safetensors"


def test_chunks_keep_their_strides_and_other_values_their_tensors(tmp_path):
    state = {"channels": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last), "flipped": torch.randn(4, 7).T}
    inner = torch.randn(3)
    dcp.save(state | {"loader": (inner, 1)}, checkpoint_id=tmp_path / "ckpt", no_dist=True)

    assert_converts_to(tmp_path / "ckpt", tmp_path / "out.safetensors", state | {"loader.0": inner})


class Payload:
    def __init__(self, marker):
        self.marker = str(marker)

    def __reduce__(self):
        return os.mkdir, (self.marker,)


@pytest.mark.parametrize("hidden_in", [".metadata", "a value"])
def test_code_in_a_checkpoint_is_named_and_never_run(tmp_path, hidden_in):
    folder, payload = tmp_path / "ckpt", Payload(tmp_path / "ran")
    state = {"w": torch.ones(2), "extra": payload if hidden_in == "a value" else 1}
    metadata = dcp.save(state, checkpoint_id=folder, no_dist=True)
    if hidden_in == ".metadata":
        metadata.version = payload
        (folder / ".metadata").write_bytes(pickle.dumps(metadata))

    assert codes(inspect(folder)) == ["unsafe-pickle"]
    assert not (tmp_path / "ran").exists()


def rewritten(folder, change):
    metadata = pickle.loads((folder / ".metadata").read_bytes())
    change(metadata)
    (folder / ".metadata").write_bytes(pickle.dumps(metadata))
    return folder


def test_an_index_cannot_point_outside_its_folder(copy_of):
    def point_outside(metadata):
        next(iter(metadata.storage_data.values())).relative_path = "../secret"

    (finding,) = inspect(rewritten(copy_of("dcp"), point_outside)).findings
    assert finding.code == "corrupt" and "outside" in finding.message


def test_a_file_from_another_save_is_not_read_as_values(copy_of, tmp_path):
    folder = copy_of("dcp")
    content = (folder / "__1_0.distcp").read_bytes()
    (folder / "__1_0.distcp").write_bytes(bytes(64) + content)

    assert any(figures.unread for figures in stats(folder).tensors)
    assert weightlint("convert", folder, tmp_path / "out.safetensors").status == 1


def test_a_cut_file_says_how_much_it_lacks(copy_of):
    folder = copy_of("dcp")
    os.truncate(folder / "__0_0.distcp", (folder / "__0_0.distcp").stat().st_size - 100)

    (finding,) = inspect(folder).findings
    assert finding.code == "truncated" and "100 bytes" in finding.message


def test_ranks_of_different_jobs_do_not_join(tmp_path):
    distributed.save_ranks({"w": torch.ones(6)}, tmp_path, (3,), [Shard(0)])
    distributed.save_ranks({"w": torch.ones(6)}, tmp_path, (2,), [Shard(0)])

    assert codes(inspect(tmp_path)) == ["corrupt"]


@given(st.lists(st.tuples(*[st.tuples(st.integers(0, 3), st.integers(1, 3))] * 2), min_size=1, max_size=5, unique=True))
def test_pieces_join_exactly_if_each_element_is_in_one(boxes):
    cover = torch.zeros(6, 6, dtype=torch.int8)
    for (top, rows), (left, columns) in boxes:
        cover[top : top + rows, left : left + columns] += 1
    pieces = [Piece((top, left), Tensor("int8", (rows, columns))) for (top, rows), (left, columns) in boxes]
    joiner = joining.Joiner()

    if cover.max() > 1 or cover.sum() > cover[:4, :4].sum():
        with pytest.raises(Fault):
            joiner.join("w", "int8", (4, 4), pieces)
    else:
        joiner.join("w", "int8", (4, 4), pieces)
        assert bool(joiner.incomplete) == bool(cover.sum() < 16)


@pytest.mark.parametrize(("storage", "limit"), [("dcp", "PIECES"), ("zero3", "PIECES"), ("zero2", "RANKS")])
def test_past_a_limit(copy_of, monkeypatch, storage, limit):
    monkeypatch.setattr(rank_limits, limit, getattr(rank_limits, limit)._replace(most=1))

    assert codes(inspect(copy_of(storage))) == ["limit-exceeded"]


@pytest.mark.parametrize("storage", ["dcp", "safetensors", "dtensor", "zero2", "zero3"])
def test_no_damage_makes_a_reader_raise(copy_of, storage):
    folder, chance = copy_of(storage), random.Random(0)
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("optim_"))
    for _ in range(25):
        path = chance.choice(paths)
        sound = path.read_bytes()
        at = chance.randrange(len(sound))
        path.write_bytes(chance.choice([sound[:at], sound[:at] + chance.randbytes(1) + sound[at + 1 :]]))

        checkpoint = formats.folder.read_model(str(folder), formats.files)  # Past the cache.

        assert checkpoint.root or has_error(checkpoint.findings)
        path.write_bytes(sound)
