"""What an adapter's header and config show to be wrong with it."""

import json

from weightlint.adapters.algorithms import named
from weightlint.adapters.config import configs
from weightlint.adapters.conventions import FLATTENED
from weightlint.adapters.detection import detect
from weightlint.adapters.grouping import Module, modules
from weightlint.formats.checkpoint import Checkpoint
from weightlint.records import Finding, has_error
from weightlint.wording import counted, listed, quoted

_UNGATHERED = (
    "Weights that are sharded for training (DeepSpeed ZeRO-3, FSDP) are saved so unless they are gathered first. "
    "Save again with the full state dict, or recover it from the trainer's own checkpoint (`zero_to_fp32.py`)."
)


def findings(checkpoint: Checkpoint) -> list[Finding]:
    checks = {"empty-adapter": _empty, "unpaired-matrix": _unpaired, "adapter-config-mismatch": _mismatch}
    messages = {code: check(checkpoint) for code, check in checks.items()}
    return [Finding(code, "error", message, checkpoint.path) for code, message in messages.items() if message]


def _empty(checkpoint: Checkpoint) -> str | None:
    tensors = checkpoint.tensors
    if not tensors:
        return f"This adapter has a config but no tensors. {_UNGATHERED}" if detect(checkpoint) else None
    names = [name for module in modules(checkpoint) for name in module.tensors.values()] or ["prompt_embeddings"]
    empty = [name for name in names if name in tensors and tensors[name].shape == (0,)]
    if not empty:
        return None
    share = "Every tensor" if len(empty) == len(names) else f"{quoted(empty[0])}, like {len(empty) - 1:,} more tensors"
    return f"{share} of this adapter has the shape [0], so it holds no values. {_UNGATHERED}"


def lacking(module: Module) -> list[str]:
    """The fewest roles that would make a module whole."""
    options = ([role for role in roles if role not in module.tensors] for roles in named(module.algorithm).whole)
    return min(options, key=len, default=[])


def _unpaired(checkpoint: Checkpoint) -> str | None:
    found = modules(checkpoint)
    broken = [module for module in found if lacking(module)]
    if not broken or has_error(checkpoint.findings):  # The rest may be in a shard that is missing.
        return None
    role = lacking(broken[0])[0]
    return (
        f"{len(broken):,} of {counted(len(found), 'module')} {'lack' if broken[1:] else 'lacks'} a matrix: "
        f"{quoted(next(iter(broken[0].tensors.values())))} has no {role if role in ('down', 'up') else quoted(role)} "
        "matrix beside it. Keys were lost in filtering or conversion. Export the adapter again from its source."
    )


def _mismatch(checkpoint: Checkpoint) -> str | None:
    found = modules(checkpoint)
    by_component = configs(checkpoint) if found else {}
    for one in by_component.values():
        if texts := one.quoted_numbers():
            given = listed(f"{quoted(field)} as {quoted(json.dumps(text))}" for field, text in texts.items())
            return f"{quoted(one.source)} gives {given}, and peft fails on text for a number. Remove the quotes."
    wrong = [
        (module, config, rank)
        for module in found
        if module.rank and module.convention not in FLATTENED and (config := by_component.get(module.component))
        if (rank := config.rank(module.path)) not in (None, module.rank)
        and not config.stacks_experts(module.path, module.rank)
    ]
    if not wrong:
        return None
    module, config, rank = wrong[0]
    return (
        f"{quoted(config.source)} gives rank {rank} to {quoted(module.path)}, but its tensors have rank {module.rank} "
        f"({len(wrong):,} of {counted(len(found), 'module')} {'differ' if wrong[1:] else 'differs'}), so loading "
        "fails. The config is probably from another run. Use the one that was saved with these weights, or correct "
        "`r` and `rank_pattern`."
    )
