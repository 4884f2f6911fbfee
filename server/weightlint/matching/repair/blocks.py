"""Repairs inside the keys: older names, and blocks that were renamed or copied."""

from collections.abc import Iterable, Iterator, Mapping

from weightlint.matching.entries import parent
from weightlint.matching.key_rules import Rule, literal
from weightlint.matching.key_templates import INDEX, Groups, filled, indices, names_in, summary, template
from weightlint.matching.pretrained import LEGACY_ENDINGS, saved_form
from weightlint.matching.repair.attempt import Attempt, Proposal, Step
from weightlint.matching.repair.module_pairs import Candidates, Pair, pair_modules
from weightlint.matching.repair.renaming import described, rules_for
from weightlint.matching.target import Target

#: How many doubtful repairs are worth showing.
MAX_CHOICES = 3


def published_names(attempt: Attempt) -> Proposal:
    """Where transformers says what a family's keys used to be called, that comes before any guess at a prefix."""
    pretrained = attempt.target.pretrained
    if pretrained and not pretrained.saved.keys().isdisjoint(attempt.keys):
        return older_names(attempt)
    return Proposal()


def older_names(attempt: Attempt) -> Proposal:
    """Names that torch or transformers have changed."""
    new_names = {}
    for key_template, names in attempt.unexpected_groups.items():
        if key_template in attempt.converted_groups or not _current_name(names[0], attempt):
            continue
        for name in names:
            new_names[name] = _current_name(name, attempt)
    if not new_names:
        return Proposal()
    goals = {}
    for name in attempt.keys:
        goals[name] = name if name in attempt.target.shapes else new_names.get(name)
    rules = rules_for(goals)
    return Proposal(Step(rules, f"The keys have an older spelling: in the model, {described(rules)}. Rename them."))


def _current_name(name: str, attempt: Attempt) -> str | None:
    target = attempt.target
    module, _, leaf = name.rpartition(".")
    candidates = []
    if leaf in LEGACY_ENDINGS:
        candidates.append(f"{module}.{LEGACY_ENDINGS[leaf]}")
    candidates += [f"{name}.weight", name.removesuffix(".weight")]
    if target.pretrained and (saved := saved_form(name, target, target.pretrained)):
        candidates += saved.fills
    for candidate in candidates:
        if candidate in target.shapes and candidate not in attempt.keys:
            return candidate
    return None


def renamed_parameters(attempt: Attempt) -> Proposal:
    """A module kept its name, and its tensors did not: `norm.scale` is `norm.weight`."""
    unexpected = _by_module_and_shape(_renamable(attempt), attempt.keys)
    missing = _by_module_and_shape(attempt.missing_groups, attempt.target.shapes)
    new_names = {}
    for module, olds in unexpected.items():
        news = missing.get(module, {})
        # With one left over, as `weight_g` is beside `weight_v`, the others are not the whole story.
        if not module or olds.keys() != news.keys():
            continue
        if all(len(olds[shape]) == len(news[shape]) == 1 for shape in olds):
            for shape in olds:
                new_names[olds[shape][0]] = news[shape][0]
    if not new_names:
        return Proposal()
    return Proposal(_rename_step(attempt.target, new_names, attempt.source_groups))


def _by_module_and_shape(groups: Groups, shapes: Mapping[str, object]) -> dict[str, dict[object, list[str]]]:
    modules: dict[str, dict[object, list[str]]] = {}
    for key_template, names in groups.items():
        by_shape = modules.setdefault(parent(key_template), {})
        by_shape.setdefault(frozenset(map(shapes.get, names)), []).append(key_template)
    return modules


def renamed_layers(attempt: Attempt) -> Proposal:
    """Pairs templates, so that all layers are renamed alike however many there are."""
    return _renamed(attempt, _renamable(attempt), attempt.missing_groups, attempt.source_groups)


def renamed_modules(attempt: Attempt) -> Proposal:
    """Pairs plain names: a numbered module may have got a name, or a named one a number."""
    unexpected, missing = _renamable(attempt), attempt.missing_groups
    if not any(INDEX in key_template for key_template in (*unexpected, *missing)):
        return Proposal()
    return _renamed(attempt, _singly(names_in(unexpected)), _singly(names_in(missing)), _singly(attempt.keys))


def _singly(names: Iterable[str]) -> Groups:
    return {name: [name] for name in names}


def _renamable(attempt: Attempt) -> Groups:
    """The unexpected keys that a new name could place. A numbered entry may be a tensor beside others that are none."""
    groups = {}
    for key_template, names in attempt.unexpected_groups.items():
        if key_template not in attempt.needless_groups and key_template not in attempt.converted_groups:
            groups[key_template] = list(filter(attempt.is_tensor, names))
    return groups


def _renamed(attempt: Attempt, unexpected: Groups, missing: Groups, source: Groups) -> Proposal:
    if not unexpected or not missing:
        return Proposal()
    target = attempt.target
    pairing = pair_modules(unexpected, missing, attempt.keys, target.shapes)
    pairs = [*pairing.pairs, *_pairs_with_tied_modules(pairing.ambiguous, target)]
    if pairs:
        return Proposal(_rename_step(target, _new_names(pairs), source))
    # With nothing else in place, the model holds the whole checkpoint twice, and either half may be meant.
    if pairing.copies and attempt.placed:
        return Proposal(_copy_step(pairing.copies, unexpected))
    steps = []
    for pairs in _choices(pairing.copies + pairing.ambiguous):
        steps.append(_rename_step(target, _new_names(pairs), source))
    return Proposal(doubtful=steps)


def _pairs_with_tied_modules(ambiguous: list[Candidates], target: Target) -> Iterator[Pair]:
    """It does not matter which of several modules gets a tensor that they all share."""
    tie_numbers = {}
    for number, tie in enumerate(target.ties):
        for name in tie:
            tie_numbers[template(name)] = number
    for sources, targets in ambiguous:
        if len(sources) > 1 or len(targets) == 1:
            continue
        numbers = {tie_numbers.get(template(module.keys[0])) for module in targets}
        if len(numbers) == 1 and None not in numbers:
            yield Pair(sources[0], targets[0])


def _choices(ambiguous: list[Candidates]) -> Iterator[list[Pair]]:
    """Ways to pair the modules: first in their order, and then with the longer side rotated."""
    longest = 0
    for sources, targets in ambiguous:
        longest = max(longest, len(sources), len(targets))
    for shift in range(min(MAX_CHOICES, longest)):
        pairs: list[Pair] = []
        for sources, targets in ambiguous:
            if len(sources) > len(targets):
                sources = sources[shift:] + sources[:shift]
            else:
                targets = targets[shift:] + targets[:shift]
            pairs += map(Pair, sources, targets)
        yield pairs


def _new_names(pairs: list[Pair]) -> dict[str, str]:
    new_names: dict[str, str] = {}
    for pair in pairs:
        new_names |= pair.new_names()
    return new_names


def _rename_step(target: Target, new_names: Mapping[str, str], source: Groups) -> Step:
    goals: dict[str, str | None] = {}
    for key_template, names in source.items():
        is_in_place = any(map(target.shapes.__contains__, names))
        goals[key_template] = key_template if is_in_place else None
    goals.update(new_names)
    rules = rules_for(goals, source)
    return Step(rules, f"Keys were renamed: in the model, {described(rules)}. Rename them likewise.")


def _copy_step(copies: list[Candidates], unexpected: Groups) -> Step:
    rules = []
    for (source,), targets in copies:
        for target in targets:
            for old, new in Pair(source, target).new_names().items():
                for name in unexpected[old]:
                    rules.append(Rule("copy", name, filled(new, indices(name))))
    olds = dict.fromkeys(rule.old for rule in rules)
    news = [rule.new for rule in rules]
    for old in olds:
        rules.append(Rule("drop", literal(old)))
    return Step(rules, f"What was {summary(olds)} now has more than one place: {summary(news)}. Copy it to each.")
