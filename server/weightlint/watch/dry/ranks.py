"""One process in place of all ranks and all of a data loader's workers."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any

import torch

from ..patching import when_imported, wrap, wrap_everywhere


def install() -> None:
    wrap(torch.utils.data.DataLoader, "_get_iterator", _iterate_here)
    wrap_everywhere(torch.multiprocessing, "start_processes", _start_first_rank)
    wrap(torch.nn.parallel.DistributedDataParallel, "__init__", _only_wrap)
    wrap(torch.nn.parallel.DistributedDataParallel, "forward", _only_forward)
    wrap(torch.nn.parallel.DistributedDataParallel, "__setstate__", _only_restore)
    wrap(torch.nn.parallel.DistributedDataParallel, "__getstate__", lambda _get, wrapper: vars(wrapper))
    if torch.distributed.is_available():
        wrap_everywhere(torch.distributed, "init_process_group", _join_fake_group)
        wrap_everywhere(torch.distributed, "new_group", _new_fake_group)
        wrap_everywhere(torch.distributed, "all_gather_object", _gather_own_object)
        wrap_everywhere(torch.distributed, "gather_object", _gather_on_first_rank)
        wrap_everywhere(torch.distributed, "scatter_object_list", _keep_first_object)
        for name in ("barrier", "monitored_barrier", "broadcast_object_list"):
            wrap_everywhere(torch.distributed, name, lambda *_arguments, **_options: None)
        wrap(torch.distributed.device_mesh.DeviceMesh, "__init__", _mesh_on_the_cpu)
        wrap_everywhere(torch.distributed.device_mesh, "init_device_mesh", _new_mesh_on_the_cpu)
        when_imported("torch.distributed.launcher.api", _launch_on_one_node)
        when_imported("torch.distributed.fsdp", _leave_unsharded)


def _iterate_here(_get_iterator: Any, loader: Any) -> Any:
    workers = loader.num_workers
    loader.num_workers, loader.timeout, loader.pin_memory = 0, 0, False
    try:
        return _get_iterator(loader)
    finally:
        loader.num_workers = workers


def _start_first_rank(_start: Any, fn: Any, args: Any = (), *_arguments: Any, **_options: Any) -> None:
    fn(0, *args)


def _only_wrap(_initialize: Any, wrapper: Any, module: Any, *_arguments: Any, **_options: Any) -> None:
    torch.nn.Module.__init__(wrapper)
    wrapper.module = module
    wrapper.require_backward_grad_sync = True


def _only_forward(_forward: Any, wrapper: Any, /, *arguments: Any, **options: Any) -> Any:
    return wrapper.module(*arguments, **options)


def _only_restore(_restore: Any, wrapper: Any, state: Any) -> None:
    torch.nn.Module.__setstate__(wrapper, state)


def _join_fake_group(
    join: Any,
    backend: Any = None,
    init_method: Any = None,
    timeout: Any = None,
    world_size: int = -1,
    rank: int = -1,
    *_arguments: Any,
    **_options: Any,
) -> None:
    from torch.testing._internal.distributed.fake_pg import FakeStore

    if max(rank, int(os.environ.get("RANK", "0"))) > 0:
        os._exit(0)
    size = world_size if world_size > 0 else int(os.environ.get("WORLD_SIZE", "1"))
    join("fake", store=FakeStore(), rank=0, world_size=size)


def _new_fake_group(new_group: Any, ranks: Any = None, *_arguments: Any, **_options: Any) -> Any:
    return new_group(ranks)


def _gather_own_object(_gather: Any, object_list: list[Any], obj: Any, *_arguments: Any, **_options: Any) -> None:
    object_list[:] = [obj] * len(object_list)


def _gather_on_first_rank(
    _gather: Any, obj: Any, object_gather_list: list[Any] | None = None, *_arguments: Any, **_options: Any
) -> None:
    if object_gather_list:
        object_gather_list[:] = [obj] * len(object_gather_list)


def _keep_first_object(
    _scatter: Any,
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    *_arguments: Any,
    **_options: Any,
) -> None:
    if scatter_object_input_list:
        scatter_object_output_list[0] = scatter_object_input_list[0]


def _mesh_on_the_cpu(initialize: Any, self: Any, device_type: str, *arguments: Any, **options: Any) -> None:
    initialize(self, "cpu", *arguments, **options)


def _new_mesh_on_the_cpu(create: Any, device_type: str, *arguments: Any, **options: Any) -> Any:
    return create("cpu", *arguments, **options)


def _leave_unsharded(fsdp: Any) -> None:
    """The first FSDP, unlike `fully_shard`, refuses to run without a GPU. It keeps the model's keys."""

    def unwrapped(_class: type, module: Any, *_arguments: Any, **_options: Any) -> Any:
        return module

    fsdp.FullyShardedDataParallel.__new__ = unwrapped


def _launch_on_one_node(launcher: ModuleType) -> None:
    """torchrun would wait for its other nodes."""

    def launch_alone(launch: Any, config: Any, *arguments: Any, **options: Any) -> Any:
        config.min_nodes = config.max_nodes = 1
        config.max_restarts = 0
        config.rdzv_backend, config.rdzv_endpoint, config.rdzv_configs = "c10d", "localhost:0", {}
        config.local_addr = "localhost"
        return launch(config, *arguments, **options)

    wrap(launcher, "launch_agent", launch_alone)
