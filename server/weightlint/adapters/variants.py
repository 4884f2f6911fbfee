"""peft's variants of LoRA that save the usual two factors, and still do not act as a plain LoRA on the base."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Variant(NamedTuple):
    title: str
    #: How it differs from a plain LoRA, as a predicate of its title.
    difference: str
    #: Whether the scaled product of the factors is all that it adds to a layer's weight.
    update_is_product: bool = False
    remedy: str = "Load it with peft."

    def __str__(self) -> str:
        return f"{self.title}, which {self.difference}"


_REWRITES = "rewrites the base model's weights"
_MERGE = "Merge it into its base with peft's `merge_and_unload`."
_SAVE_AS_LORA = "Save it as a plain LoRA with peft's `save_pretrained(path_initial_model_for_weight_conversion=…)`."

#: The values of `init_lora_weights` that leave the base alone. Any other may not.
_PLAIN_INITS = ("gaussian", "eva", "orthogonal", "mica", "nora")
#: By how `init_lora_weights` begins.
_REWRITING_INITS = {
    "pissa": Variant("PiSSA", _REWRITES, remedy=_SAVE_AS_LORA),
    "olora": Variant("OLoRA", _REWRITES, remedy=_SAVE_AS_LORA),
    "corda": Variant("CorDA", _REWRITES, remedy=_SAVE_AS_LORA),
    "astra": Variant("Astra", _REWRITES, remedy=_SAVE_AS_LORA),
    "lora_ga": Variant("LoRA-GA", _REWRITES, remedy=_SAVE_AS_LORA),
    "loftq": Variant("LoftQ", _REWRITES, remedy=_MERGE),
}
_UNKNOWN_INIT = Variant("an unknown initialization", "may rewrite the base model's weights", remedy=_MERGE)

#: By the field of the config that turns each on.
BY_FIELD = {
    "kasa_config": Variant("KaSA", _REWRITES, remedy=_MERGE),
    "use_bdlora": Variant("BD-LoRA", "stores a factor as diagonal blocks"),
    "use_qalora": Variant("QA-LoRA", "pools each layer's input"),
    "arrow_config": Variant("Arrow", "routes each token among other adapters"),
    "alora_invocation_tokens": Variant("aLoRA", "acts only after its invocation tokens", update_is_product=True),
    "layer_replication": Variant("layer replication", "adds layers to the base model", update_is_product=True),
}
STACKED_EXPERTS = Variant("a LoRA on experts", "stacks all the experts' factors in one pair", remedy=_MERGE)


def variant_of(fields: Mapping[str, Any]) -> Variant | None:
    """The variant that a peft config turns on; None for a plain LoRA."""
    init = fields.get("init_lora_weights")
    if isinstance(init, str) and init.lower() not in _PLAIN_INITS:
        for start, variant in _REWRITING_INITS.items():
            if init.lower().startswith(start):
                return variant
        return _UNKNOWN_INIT
    for field, variant in BY_FIELD.items():
        if fields.get(field):
            return variant
    return None
