"""What an adapter's header and config show to be wrong with it."""

import json

from weightlint.adapters.algorithms import named
from weightlint.adapters.config import Config, configs
from weightlint.adapters.conventions import FLATTENED
from weightlint.adapters.detection import detect
from weightlint.adapters.grouping import AdaptedModule, modules
from weightlint.code_names import FindingCode
from weightlint.formats.checkpoint import Checkpoint
from weightlint.records import Finding, has_error
from weightlint.wording import counted, listed, quoted

_UNGATHERED = (
    "Weights that are sharded for training (DeepSpeed ZeRO-3, FSDP) are saved so unless they are gathered first. "
    "Save again with the full state dict, or recover it from the trainer's own checkpoint (`zero_to_fp32.py`)."
)


def findings(checkpoint: Checkpoint) -> list[Finding]:
    """Empty for a sound adapter, and for all that is no adapter."""
    messages: dict[FindingCode, str | None] = {
        "empty-adapter": _empty(checkpoint),
        "unpaired-matrix": _unpaired(checkpoint),
        "adapter-config-mismatch": _text_for_number(checkpoint) or _wrong_rank(checkpoint),
    }
    return [Finding(code, "error", message, checkpoint.path) for code, message in messages.items() if message]


def lacking(module: AdaptedModule) -> list[str]:
    """The fewest roles that would make a module whole."""
    options = []
    for roles in named(module.algorithm).whole:
        options.append([role for role in roles if role not in module.tensors])
    return min(options, key=len, default=[])


def _empty(checkpoint: Checkpoint) -> str | None:
    tensors = checkpoint.tensors
    if not tensors:
        return f"This adapter has a config but no tensors. {_UNGATHERED}" if detect(checkpoint) else None
    names = [name for module in modules(checkpoint) for name in module.tensors.values()] or ["prompt_embeddings"]
    empty = [name for name in names if name in tensors and tensors[name].shape == (0,)]
    if not empty:
        return None
    subject = "Every tensor"
    if len(empty) < len(names):
        subject = f"{quoted(empty[0])}, like {len(empty) - 1:,} more tensors"
    return f"{subject} of this adapter has the shape [0], so it holds no values. {_UNGATHERED}"


def _unpaired(checkpoint: Checkpoint) -> str | None:
    adapted = modules(checkpoint)
    broken = [module for module in adapted if lacking(module)]
    if not broken or has_error(checkpoint.findings):  # The rest may be in a shard that is missing.
        return None
    verb = "lacks" if len(broken) == 1 else "lack"
    present = next(iter(broken[0].tensors.values()))
    role = lacking(broken[0])[0]
    absent = role if role in ("down", "up") else quoted(role)
    return (
        f"{len(broken):,} of {counted(len(adapted), 'module')} {verb} a matrix: {quoted(present)} has no {absent} "
        "matrix beside it. Keys were lost in filtering or conversion. Export the adapter again from its source."
    )


def _text_for_number(checkpoint: Checkpoint) -> str | None:
    if not modules(checkpoint):
        return None
    for config in configs(checkpoint).values():
        if texts := config.quoted_numbers():
            given = listed(f"{quoted(field)} as {quoted(json.dumps(text))}" for field, text in texts.items())
            return f"{quoted(config.source)} gives {given}, and peft fails on text for a number. Remove the quotes."
    return None


def _wrong_rank(checkpoint: Checkpoint) -> str | None:
    adapted = modules(checkpoint)
    if not adapted:
        return None
    by_component = configs(checkpoint)
    wrong = [module for module in adapted if _contradicts(by_component.get(module.component), module)]
    if not wrong:
        return None
    module = wrong[0]
    config = by_component[module.component]
    verb = "differs" if len(wrong) == 1 else "differ"
    return (
        f"{quoted(config.source)} gives rank {config.rank(module.path)} to {quoted(module.path)}, but its tensors "
        f"have rank {module.rank} ({len(wrong):,} of {counted(len(adapted), 'module')} {verb}), so loading "
        "fails. The config is probably from another run. Use the one that was saved with these weights, or correct "
        "`r` and `rank_pattern`."
    )


def _contradicts(config: Config | None, module: AdaptedModule) -> bool:
    """Whether the config gives the module another rank than its tensors have."""
    if config is None or not module.rank or module.convention in FLATTENED:
        return False
    if config.rank(module.path) in (None, module.rank):
        return False
    return not config.stacks_experts(module.path, module.rank)
