from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from weightlint.matching import snippets
from weightlint.matching.key_rules import Rule, RuleError, apply, literal, parse
from weightlint.matching.repair.renaming import condensed
from weightlint.records import UsageError

WRAPPED = {"epoch": 3, "run": {"model": {"fc.weight": 1, "fc.bias": 2}}, "moments": [4, 5]}
HOSTILE = ['"]; import os; os._exit(9) #', "a\nb", "{0}{key}", "\\", "'''", "模型\u202e", "[*]?"]


def applied(state, *rules):
    return apply(parse(rules), state).entries


@pytest.mark.parametrize(
    ("state", "rules", "expected"),
    [
        (WRAPPED, ["select:run", "select:model"], {"fc.weight": 1, "fc.bias": 2}),
        (WRAPPED, ["select:run.model"], {"fc.weight": 1, "fc.bias": 2}),
        (WRAPPED, ["select:run.model.fc"], {"weight": 1, "bias": 2}),
        (WRAPPED, ["strip:run.model.", "drop:moments", "drop:epoch"], {"fc.weight": 1, "fc.bias": 2}),
        (WRAPPED, ["drop:*.bias", "drop:moments.*"], {"epoch": 3, "run.model.fc.weight": 1}),
        ({"a.x": 1, "ab.x": 2, "a": 3}, ["rename:a=b"], {"b.x": 1, "ab.x": 2, "b": 3}),
        ({"a.x": 1}, ["Rename:a.=b."], {"b.x": 1}),
        ({"a": 1, "b": 2}, ["rename:a=t", "rename:b=a", "rename:t=b"], {"b": 1, "a": 2}),
        ({"h.0.a.w": 1, "h.10.a.w": 2, "h.x.a": 3}, ["rename:h.*.a=g.*"], {"g.0.w": 1, "g.10.w": 2, "h.x.a": 3}),
        ({"e": 1, "b.e": 2}, ["copy:e=a.e", "copy:e=b.e", "drop:e"], {"a.e": 1, "b.e": 2}),
        ({"e.w": 1, "e.b": 2}, ["copy:e=f"], {"e.w": 1, "e.b": 2, "f.w": 1, "f.b": 2}),
        ({0: 1}, ["prefix:net."], {"net.0": 1}),
    ],
)
def test_rules_do_what_they_say(state, rules, expected):
    before = repr(state)
    assert applied(state, *rules) == expected
    assert repr(state) == before


@pytest.mark.parametrize("text", ["", "module.", "cut:x", "strip:", "rename:a", "rename:a=", "rename:a=b.*"])
def test_a_malformed_rule_is_a_wrong_call(text):
    with pytest.raises(UsageError):
        parse([text])


@pytest.mark.parametrize("rule", ["strip:m.", "rename:m.x=x"])
def test_a_collision_names_the_key(rule):
    with pytest.raises(RuleError, match="both be named `x`"):
        applied({"m.x": 1, "x": 2}, rule)


def test_a_wrong_select_lists_what_there_is():
    with pytest.raises(RuleError, match="`epoch`, `run` and `moments`"):
        applied(WRAPPED, "select:state_dict")


def test_rules_that_match_nothing_are_reported():
    rules = parse(["strip:z.", "rename:z=y", "rename:a=b", "rename:z.*=y.*", "copy:a=c", "drop:z*"])
    assert apply(rules, {"a": 1}).idle == rules[:2] + rules[3:]


names = st.lists(st.sampled_from(["a", "b", "ab", "0"]), min_size=1, max_size=3).map(".".join)
any_rule = st.one_of(
    st.builds(Rule, st.just("rename"), names, names).filter(lambda rule: rule.old != rule.new),
    st.builds(Rule, st.sampled_from(["strip", "prefix"]), names.map("{}.".format)),
    st.builds(Rule, st.just("drop"), names.map("{}*".format)),
)


def one_by_one(rule, pairs):
    for key, value in pairs:
        if rule.verb == "rename" and f"{key}.".startswith(f"{rule.old}."):
            key = key.replace(rule.old, rule.new, 1)
        if rule.verb != "drop" or not fnmatchcase(key, rule.old):
            yield {"strip": key.removeprefix(rule.old), "prefix": rule.old + key}.get(rule.verb, key), value


@given(st.lists(names, unique=True, min_size=1), st.lists(any_rule, max_size=6))
def test_rules_act_in_order_and_their_python_does_the_same(keys, rules):
    state = {key: number for number, key in enumerate(keys)}
    pairs, collided = list(state.items()), False
    for rule in rules:
        pairs = list(one_by_one(rule, pairs))
        collided = collided or len(dict(pairs)) < len(pairs)
    if collided:
        with pytest.raises(RuleError):
            apply(rules, state)
        return
    assert apply(rules, state).entries == apply(condensed(rules, state), state).entries == dict(pairs)
    exec("\n".join(snippets.statements(rules, "state")), scope := {"state": state})
    assert scope["state"] == dict(pairs)


@pytest.mark.parametrize("key", HOSTILE)
def test_a_hostile_key_stays_text_in_python(key):
    rules = [Rule("select", key), Rule("copy", key, "b"), Rule("rename", "b", f"c{key}"), Rule("drop", literal(key))]
    exec("\n".join(snippets.statements(rules, "state")), scope := {"state": {key: {key: 1}}})
    assert scope["state"] == {f"c{key}": 1}
    calls = []
    call = snippets.loading_code(key, rules, strict=True).partition("\n")[2]
    exec(call, {"model": None, "load_weights": lambda *arguments: calls.append(arguments)})
    assert calls == [(None, key, list(map(str, rules)))]
