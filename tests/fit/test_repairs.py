"""Each misfit is made from a model's own keys, so where every tensor belongs is known."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weightlint.matching.comparison import compare
from weightlint.matching.key_rules import apply, parse
from weightlint.matching.repair.diagnosis import diagnose
from weightlint.matching.target import Target


def linear(name, inputs, outputs):
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def transformer(layers=3, vocabulary=50, width=8, classes=3):
    keys = {"embed.weight": (vocabulary, width), "cls_token": (1, 1, width)}
    for layer in range(layers):
        for part in ("q_proj", "k_proj", "v_proj", "o_proj"):
            keys |= linear(f"encoder.layers.{layer}.attn.{part}", width, width)
        keys |= linear(f"encoder.layers.{layer}.mlp.0", width, 20) | linear(f"encoder.layers.{layer}.mlp.2", 20, width)
        for norm in ("norm1", "norm2"):
            keys |= {f"encoder.layers.{layer}.{norm}.{leaf}": (width,) for leaf in ("weight", "bias")}
    return keys | linear("head", width, classes)


def under(prefix, keys):
    return {prefix + name: shape for name, shape in keys.items()}


def spelled(old, new):
    return lambda name: re.sub(old, new, name)


#: In the order in which they can be combined.
MISFITS = {
    "query, key, value": spelled(r"([qkv])_proj", lambda found: {"q": "query", "k": "key", "v": "value"}[found[1]]),
    "output projection": spelled("o_proj", "dense"),
    "gamma and beta": spelled(
        r"(norm\d)\.(\w+)", lambda found: f"{found[1]}.{'gamma' if found[2] == 'weight' else 'beta'}"
    ),
    "norms": spelled(r"norm(\d)", r"ln_\1"),
    "dropout added": spelled(r"mlp\.2", "mlp.3"),
    "attention": spelled("attn", "self_attention"),
    "feed-forward": spelled("mlp", "ff.net"),
    "layers from one": spelled(r"layers\.(\d+)", lambda found: f"layers.{int(found[1]) + 1}"),
    "each layer compiled": spelled(r"(layers\.\d+)", r"\1._orig_mod"),
    "stack": spelled("layers", "blocks"),
    "trunk": spelled("^encoder", "backbone"),
    "embedding": spelled("^embed", "tok_embeddings"),
    "head": spelled("^head", "classifier"),
    "parameter": spelled("cls_token", "class_token"),
    "lightning": spelled("^", "model."),
    "compiled": spelled("^", "_orig_mod."),
    "parallel": spelled("^", "module."),
}


def misspelt(keys, misfits):
    """The new keys, and the name that each had."""
    origins = {name: name for name in keys}
    for misfit in sorted(misfits, key=list(MISFITS).index):
        origins = {MISFITS[misfit](name): origin for name, origin in origins.items()}
    return {name: keys[origin] for name, origin in origins.items()}, origins


def landings(rules, origins):
    return apply(rules, origins).entries


def said(found):
    return " ".join(cause.message for cause in found.causes)


@pytest.mark.parametrize("misfit", MISFITS)
def test_one_misfit_is_repaired(misfit):
    keys, origins = misspelt(transformer(), [misfit])
    found = diagnose(keys, Target(transformer()))
    assert landings(found.rules, origins) == {name: name for name in transformer()}
    assert found.after.fits and len(found.causes) == 1


@settings(max_examples=150)
@given(st.sets(st.sampled_from(list(MISFITS)), min_size=2, max_size=5), st.booleans(), st.booleans(), st.integers(1, 4))
def test_misfits_combine(misfits, wrapped, backwards, layers):
    model = transformer(layers)
    keys, origins = misspelt(model, misfits)
    if backwards:
        keys, model, origins = model, keys, {origin: name for name, origin in origins.items()}
    if wrapped:
        keys, origins = ({"epoch": None, "net": inner} for inner in (keys, origins))
    assert landings(diagnose(keys, Target(model)).rules, origins) == {name: name for name in model}


@given(
    st.sets(st.sampled_from(list(MISFITS)), max_size=4), st.sampled_from(["layers", "vocabulary", "width", "classes"])
)
def test_no_certain_rule_misplaces_a_tensor_where_sizes_differ_too(misfits, size):
    keys, origins = misspelt(transformer(**{size: 5}), misfits - {"layers from one"})
    found = diagnose(keys, Target(model := transformer()))
    assert not found.after.fits and found.causes
    assert all(name == origin for name, origin in landings(found.rules, origins).items() if name in model)


BLOCK = linear("fc", 4, 4) | linear("out", 4, 2)
TWINS = {
    "model and ema entries": ({"model": BLOCK, "ema": BLOCK, "epoch": None}, BLOCK),
    "model and ema prefixes": (under("model.", BLOCK) | under("ema.", BLOCK), BLOCK),
    "student and teacher": (BLOCK, under("student.", BLOCK) | under("teacher.", BLOCK)),
    "two blocks": (under("a.", BLOCK) | under("b.", BLOCK), under("left.", BLOCK) | under("right.", BLOCK)),
    "one block, two places": (
        under("old.", BLOCK) | linear("head", 2, 9),
        under("left.", BLOCK) | under("right.", BLOCK) | linear("head", 2, 9),
    ),
    "numbers that disagree": (linear("fc1", 4, 4) | linear("fc2", 4, 4), linear("net.0", 4, 4) | linear("net.1", 4, 4)),
    "one shared word": (
        {"attention_norm.weight": (4,), "ffn_norm.weight": (4,)} | BLOCK,
        {"input_layernorm.weight": (4,), "post_attention_layernorm.weight": (4,)} | BLOCK,
    ),
}


@pytest.mark.parametrize("case", TWINS)
def test_of_two_equal_repairs_neither_is_certain(case):
    keys, model = TWINS[case]
    found = diagnose(keys, Target(model))
    assert found.rules == []
    assert len(found.possible) == 2 and found.possible[0] != found.possible[1]
    assert "equally well" in found.causes[0].message


def test_an_old_head_is_not_taken_for_a_new_pooler():
    old = linear("lm_head.dense", 8, 8) | linear("lm_head.decoder", 8, 50)
    found = diagnose(transformer() | old, Target(transformer() | linear("pooler.dense", 8, 8)))
    assert found.rules == [] and len(found.possible) == 1


def test_another_architecture_of_the_same_width_gets_no_certain_rule():
    keys, _ = misspelt(transformer(), ["attention", "feed-forward", "trunk"])
    ours, theirs = ({f"{name}.{at}.weight": (size, 3) for at in range(5)} for name, size in (("conv", 5), ("patch", 7)))
    found = diagnose(keys | ours, Target(transformer() | theirs))
    assert found.rules == [] and len(found.possible) == 1


def test_one_old_key_is_copied_to_its_places_under_a_prefix():
    model = under("encoder.", BLOCK) | {"encoder.codes.weight": (9, 4), "decoder.codes.weight": (9, 4)}
    keys = under("module.", under("encoder.", BLOCK) | {"codes.weight": (9, 4)})
    placed = landings(diagnose(keys, Target(model)).rules, {name: name for name in keys})
    assert placed.keys() == model.keys()
    assert placed["encoder.codes.weight"] == placed["decoder.codes.weight"] == "module.codes.weight"


def test_a_modules_own_tensors_are_renamed_unless_one_is_left_over():
    origins = {
        name.replace("norm1.weight", "norm1.scale").replace("head.bias", "head.b"): name for name in transformer()
    }
    found = diagnose({name: transformer()[origin] for name, origin in origins.items()}, Target(transformer()))
    assert landings(found.rules, origins) == {name: name for name in transformer()}
    normed = without(transformer(), "head.weight") | {"head.weight_v": (3, 8), "head.weight_g": (3, 1)}
    assert diagnose(normed, Target(transformer())).rules == []


def test_a_wrapper_is_named_even_where_little_is_shared():
    others = {f"conv.{at}.kernel": (3, at) for at in range(30)}
    found = diagnose(under("module.", linear("head", 8, 3) | others), Target(transformer()))
    assert list(map(str, found.rules)) == ["strip:module."] and found.after.matched == 2


def test_layers_shift_past_each_other():
    keys, model = ({f"net.{step * at}.weight": (4, 4) for at in range(5)} for step in (2, 3))
    assert landings(diagnose(keys, Target(model)).rules, {name: name for name in keys}) == dict(
        zip(model, keys, strict=True)
    )


def test_a_state_dict_for_each_submodule_is_joined():
    model = under("encoder.", BLOCK) | under("decoder.", BLOCK)
    assert diagnose({"encoder": BLOCK, "decoder": BLOCK, "step": None}, Target(model)).after.fits


def test_an_optimizers_moments_are_no_rival_to_the_weights():
    found = diagnose({"net": BLOCK, "optimizer": {"exp_avg": BLOCK}}, Target(BLOCK))
    assert list(map(str, found.rules)) == ["select:net"]


def without(keys, part):
    return {name: shape for name, shape in keys.items() if part not in name}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (transformer(vocabulary=52), "embedding was resized: the checkpoint has 52 tokens and the model 50"),
        (transformer(classes=7), "7 outputs in the checkpoint and 3 in the model"),
        (transformer(width=16), "16 where the model has 8"),
        (transformer(layers=40), "40 layers in `encoder.layers` and the model 3"),
        (transformer(layers=2), "2 layers in `encoder.layers` and the model 3"),
        (transformer() | {"head.weight": (8, 3)}, "transposed: `head.weight` is [8, 3], not [3, 8]"),
        (without(transformer(), "head"), "new head"),
        (without(transformer(), "norm1.bias"), "lacks `encoder.layers.0…2.norm1.bias`"),
        (without(transformer(), "1.norm1.bias"), "lacks `encoder.layers.1.norm1.bias`"),
        (transformer() | {"encoder.layers.1.attn.q_norm.weight": (8,)}, "no place for"),
        ({f"conv.{at}.kernel": (3, 3, at) for at in range(30)}, "different architectures"),
        ({"epoch": None}, "holds no weights"),
    ],
)
def test_what_no_rule_fixes_has_one_cause(keys, words):
    found = diagnose(keys, Target(transformer()))
    assert found.rules == found.possible == []
    assert len(found.causes) == 1 and words in said(found)


def test_a_head_that_may_have_been_tied_is_not_called_new():
    found = diagnose(transformer(), Target(transformer() | {"lm_head.weight": (50, 8)}))
    assert found.rules == [] and "`copy:embed.weight=lm_head.weight`" in said(found)


def test_the_root_cause_comes_first_and_the_rest_is_told_as_it_is_after_the_repair():
    found = diagnose({"state_dict": under("module.", transformer(vocabulary=52))}, Target(transformer()))
    assert [cause.code for cause in found.causes] == ["wrapped-state-dict", "key-mismatch", "shape-mismatch"]
    assert [mismatch.name for mismatch in found.after.shape_mismatches] == ["embed.weight"]


awkward = st.lists(
    st.sampled_from(["a", "0", "1", "", "*", "weight", "module", "x=y", "\0", "\ue000", "٣"]), min_size=1, max_size=4
)
awkward_keys = st.dictionaries(awkward.map(".".join), st.sampled_from([(), (2,), (2, 3), (3, 2), None]), max_size=6)


@settings(max_examples=300)
@given(awkward_keys, awkward_keys, st.booleans())
def test_whatever_the_keys_a_repair_is_true_and_can_be_passed_back(keys, model, wrapped):
    keys = {"net": keys} if wrapped else keys
    found = diagnose(keys, Target(model))
    assert bool(found.causes) != found.comparison.fits
    assert compare(apply(parse(map(str, found.rules)), keys).entries, Target(model)) == found.after


def test_a_tensor_in_a_list_with_a_dict():
    found = diagnose({"0": (2, 2), "1": {"lr": None}}, Target({"fc.weight": (2, 2)}))
    assert (found.comparison.missing, found.comparison.unexpected) == (["fc.weight"], ["0", "1"])
