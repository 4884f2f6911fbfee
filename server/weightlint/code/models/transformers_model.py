"""A class of transformers with a config, and the tensors that it has."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from weightlint.formats.vocabulary import is_resized_with_tokens
from weightlint.matching.layers import guess_layer
from weightlint.matching.target import ModuleKind, Target

#: A first part with over this share of a folder's keys is the base model's prefix.
_BODY_SHARE = 0.7


@dataclass(eq=False)
class TransformersModel:
    """A class of transformers with a config. Building it takes seconds, so that waits until it is needed."""

    class_name: str
    #: None if something that matters in it is unknown.
    config: dict[str, Any] | None
    #: The tensors in its folder.
    saved: dict[str, tuple[int, ...]] = field(default_factory=dict)
    #: After `resize_token_embeddings`: the new size, or 0 if that is unknown.
    vocabulary: int | None = None
    quantized: bool = False

    def target(self, exact: bool) -> Target | None:
        return self._resized(self._built if exact else self._from_headers)

    @cached_property
    def _built(self) -> Target | None:
        from weightlint.matching.targets.loading import target_for

        if not self.config or "auto_map" in self.config:
            return None
        built = target_for(self.config, self.class_name)
        if not isinstance(built, Target):
            return None
        if self.quantized:
            return replace(built, shapes=dict.fromkeys(built.shapes))
        return built

    @cached_property
    def _from_headers(self) -> Target | None:
        saved = self._saved_for_class()
        if not saved or not self.config:
            return None
        modules: dict[str, ModuleKind] = {}
        model_type = str(self.config.get("model_type"))
        for name, shape in saved.items():
            parts = name.split(".")
            for end in range(1, len(parts)):
                modules.setdefault(".".join(parts[:end]), ModuleKind(""))
            if name.endswith(".weight") and len(shape) == 2:
                module = name.removesuffix(".weight")
                layer = guess_layer(module, saved, model_type)
                modules[module] = ModuleKind(layer, layer)
        return Target(saved, modules=modules)

    def _saved_for_class(self) -> dict[str, tuple[int, ...]]:
        """Under another head than the saved one only the body is left, and under none it loses its prefix."""
        head, saved_head = _head(self.class_name), _head(str((self.config or {}).get("architectures")))
        tops = Counter(name.partition(".")[0] for name in self.saved)
        body = next((f"{top}." for top, count in tops.items() if count > _BODY_SHARE * len(self.saved)), None)
        if not body or saved_head in (head, ""):
            return self.saved
        cut = 0 if head else len(body)
        return {name[cut:]: shape for name, shape in self.saved.items() if name.startswith(body)}

    def _resized(self, target: Target | None) -> Target | None:
        if target is None or self.vocabulary is None:
            return target
        shapes = dict(target.shapes)
        for name, shape in target.shapes.items():
            if shape and is_resized_with_tokens(name):
                shapes[name] = (self.vocabulary, *shape[1:]) if self.vocabulary else None
        return replace(target, shapes=shapes)


def _head(class_name: str) -> str:
    """`CausalLM` for `LlamaForCausalLM` and `GPT2LMHeadModel`; empty for a bare model."""
    if match := re.search(r"For([A-Z]\w+)|Head", class_name):
        return match[1] or "CausalLM"
    return ""
