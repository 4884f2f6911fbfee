"""Checkpoints that torch wrote from several ranks. `python distributed.py FOLDER` runs a real job of four."""

import sys
from contextlib import contextmanager
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import distribute_tensor


class Net(nn.Module):
    """Few sizes divide by the number of ranks, and the head has so few rows that two ranks get none."""

    def __init__(self):
        super().__init__()
        self.embed, self.conv = nn.Embedding(37, 6), nn.Conv1d(6, 6, 3)
        self.norm = nn.BatchNorm1d(6)
        self.up, self.down, self.head = nn.Linear(6, 10), nn.Linear(10, 6), nn.Linear(6, 2)

    def forward(self, tokens):
        hidden = self.norm(self.conv(self.embed(tokens).mT)).mean(-1)
        return self.head(self.down(self.up(hidden).relu()))


@contextmanager
def as_rank(rank, mesh_shape):
    """A mesh whose other ranks do not exist, which is enough to cut tensors and save them."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", rank=rank, world_size=torch.Size(mesh_shape).numel(), store=FakeStore())
    try:
        yield init_device_mesh("cpu", mesh_shape)
    finally:
        dist.destroy_process_group()


def save_ranks(state, folder, mesh_shape, placements, name="rank_{}.pt"):
    folder.mkdir(exist_ok=True)
    for rank in range(torch.Size(mesh_shape).numel()):
        with as_rank(rank, mesh_shape) as mesh:
            own = {key: distribute_tensor(value, mesh, placements, src_data_rank=None) for key, value in state.items()}
            torch.save(own, folder / name.format(rank))
    return folder


def _save_every_way(model, folder):
    from torch.distributed.checkpoint import state_dict

    optimizer = torch.optim.AdamW(model.parameters(), 1e-2, foreach=False)
    model(torch.randint(37, (4, 8))).square().mean().backward()
    optimizer.step()
    weights, moments = state_dict.get_state_dict(model, optimizer)
    dcp.save({"model": weights, "optimizer": moments, "step": 7}, checkpoint_id=folder / "dcp")
    dcp.save(weights, storage_writer=dcp.HuggingFaceStorageWriter(str(folder / "safetensors"), save_distributed=True))
    dcp.save(weights, checkpoint_id=folder / "dcp-without-collectives", use_collectives=False)
    (folder / "dtensor").mkdir(exist_ok=True)
    torch.save(weights, folder / "dtensor" / f"model_world_size_4_rank_{dist.get_rank()}.pt")
    torch.save(moments, folder / "dtensor" / f"optim_world_size_4_rank_{dist.get_rank()}.pt")
    whole = state_dict.get_model_state_dict(model, options=state_dict.StateDictOptions(full_state_dict=True))
    if dist.get_rank() == 0:
        torch.save({key: tensor.clone() for key, tensor in whole.items()}, folder / "whole.pt")


def _train(rank, folder):
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    dist.init_process_group("gloo", init_method=(folder / "rendezvous").as_uri(), rank=rank, world_size=4)
    torch.manual_seed(0)
    _save_every_way(fully_shard(Net(), mesh=init_device_mesh("cpu", (4,))), folder / "fsdp")
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    model = parallelize_module(Net(), mesh["tp"], {"up": ColwiseParallel(), "down": RowwiseParallel()})
    _save_every_way(fully_shard(model, mesh=mesh["dp"]), folder / "fsdp-tp")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.set_num_threads(1)
    how = "fork" if sys.platform == "linux" else "spawn"
    torch.multiprocessing.start_processes(_train, (Path(sys.argv[1]).absolute(),), nprocs=4, start_method=how)
