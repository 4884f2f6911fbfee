"""Repairs inside the keys: older spellings, renamed and renumbered blocks, and keys that are left over."""

from collections.abc import Iterable, Mapping

from weightlint.matching.key_rules import Rule, literal
from weightlint.matching.key_templates import INDEX, indices, is_small_number, summary, template
from weightlint.matching.pretrained import LEGACY_ENDINGS, saved_form
from weightlint.matching.repair import pairing
from weightlint.matching.repair.attempt import Attempt, Proposal, Step
from weightlint.matching.repair.pairing import Tangle, Unit, counterparts
from weightlint.matching.repair.renaming import described, filled, rules_for
from weightlint.wording import listed, quoted

CHOICES = 3
#: Each glob costs a pass over the keys, and a longer list is no repair that anyone would read.
_MAX_GLOBS = 32

Groups = Mapping[str, list[str]]


def published(attempt: Attempt) -> Proposal:
    """Where transformers says what a family's keys used to be called, that comes before any guess at a prefix."""
    habits = attempt.target.pretrained
    return spellings(attempt) if habits and not habits.saved.keys().isdisjoint(attempt.keys) else Proposal()


def spellings(attempt: Attempt) -> Proposal:
    """Names that torch or transformers have changed."""
    goals = {}
    for folded, names in attempt.strays.items():
        if folded not in attempt.converted and _rewritten(names[0], attempt):
            goals.update({name: new for name in names if (new := _rewritten(name, attempt))})
    if not goals:
        return Proposal()
    wanted = attempt.target.shapes
    rules = rules_for({name: name if name in wanted else goals.get(name) for name in attempt.keys})
    return Proposal(Step(rules, f"The keys have an older spelling: in the model, {described(rules)}. Rename them."))


def _rewritten(name: str, attempt: Attempt) -> str | None:
    module, _, leaf = name.rpartition(".")
    spellings = [f"{module}.{LEGACY_ENDINGS[leaf]}"] if leaf in LEGACY_ENDINGS else []
    spellings += [f"{name}.weight", name.removesuffix(".weight")]
    if (habits := attempt.target.pretrained) and (saved := saved_form(name, attempt.target, habits)):
        spellings += saved.fills
    return next((new for new in spellings if new in attempt.target.shapes and new not in attempt.keys), None)


def renamed_parameters(attempt: Attempt) -> Proposal:
    """A module kept its name, and its tensors did not: `norm.scale` is `norm.weight`."""
    strays, vacancies = (
        _by_module(_candidates(attempt), attempt.keys),
        _by_module(attempt.vacancies, attempt.target.shapes),
    )
    goals = {}
    for module, olds in strays.items():
        news = vacancies.get(module, {})
        # With one left over, as `weight_g` is beside `weight_v`, the others are not the whole story.
        if module and olds.keys() == news.keys() and all(len(one) == 1 for one in (*olds.values(), *news.values())):
            goals.update({olds[shape][0]: news[shape][0] for shape in olds})
    return Proposal(_rename_step(attempt, goals, attempt.source_templates) if goals else None)


def _by_module(groups: Groups, shapes: Mapping[str, object]) -> dict[str, dict[object, list[str]]]:
    modules: dict[str, dict[object, list[str]]] = {}
    for folded, names in groups.items():
        by_shapes = modules.setdefault(folded.rpartition(".")[0], {})
        by_shapes.setdefault(frozenset(map(shapes.get, names)), []).append(folded)
    return modules


def _rename_step(attempt: Attempt, goals: Mapping[str, str], everything: Groups) -> Step:
    wanted = attempt.target.shapes
    staying = {name: name if any(one in wanted for one in names) else None for name, names in everything.items()}
    rules = rules_for({**staying, **goals}, everything)
    return Step(rules, f"Keys were renamed: in the model, {described(rules)}. Rename them likewise.")


def renamed_layers(attempt: Attempt) -> Proposal:
    """Pairs templates, so that all layers are renamed alike however many there are."""
    return _renamed(attempt, _candidates(attempt), attempt.vacancies, attempt.source_templates)


def renamed_modules(attempt: Attempt) -> Proposal:
    """Pairs plain names: a numbered module may have got a name, or a named one a number."""
    strays, vacancies = _candidates(attempt), attempt.vacancies
    if not any(INDEX in folded for folded in (*strays, *vacancies)):
        return Proposal()
    left, right = ({name: [name] for names in side.values() for name in names} for side in (strays, vacancies))
    return _renamed(attempt, left, right, {name: [name] for name in attempt.keys})


def _candidates(attempt: Attempt) -> Groups:
    """The strays that a new name could place. A numbered entry may be a tensor beside others that are none."""
    excluded = attempt.needless | attempt.converted
    groups = ((folded, names) for folded, names in attempt.strays.items() if folded not in excluded)
    return {folded: [name for name in names if isinstance(attempt.keys[name], tuple)] for folded, names in groups}


def _renamed(attempt: Attempt, strays: Groups, vacancies: Groups, everything: Groups) -> Proposal:
    if not strays or not vacancies:
        return Proposal()

    def step(pairs: Iterable[tuple[Unit, Unit]]) -> Step:
        return _rename_step(attempt, dict(keys for both in pairs for keys in counterparts(*both)), everything)

    found = pairing.pair(strays, vacancies, attempt.keys, attempt.target.shapes)
    ties = {template(name): number for number, tie in enumerate(attempt.target.ties) for name in tie}
    for (old, *others), places in found.tangles:
        twins = {ties.get(template(place.name + place.endings[0]), -1) for place in places}
        if not others and len(places) > 1 and len(twins) == 1 and -1 not in twins:
            found.pairs.append((old, places[0]))
    if found.pairs:
        return Proposal(step(found.pairs))
    # With nothing else in place, the model holds the whole checkpoint twice, and either half may be meant.
    if found.copies and attempt.placed:
        return Proposal(_copy_step(found.copies, strays))
    tangles = found.copies + found.tangles
    turns = min(CHOICES, max((len(side) for tangle in tangles for side in tangle), default=0))
    return Proposal(
        doubtful=[step(one for tangle in tangles for one in _turned(tangle, turn)) for turn in range(turns)]
    )


def _turned(tangle: Tangle, turn: int) -> Iterable[tuple[Unit, Unit]]:
    """In their order, with the longer side moved on by `turn` places."""
    strays, places = tangle
    if len(strays) > len(places):
        return zip(strays[turn:] + strays[:turn], places, strict=False)
    return zip(strays, places[turn:] + places[:turn], strict=False)


def _copy_step(copies: list[Tangle], strays: Groups) -> Step:
    rules = [
        Rule("copy", name, filled(theirs, indices(name)))
        for (old,), places in copies
        for place in places
        for ours, theirs in counterparts(old, place)
        for name in strays[ours]
    ]
    olds = dict.fromkeys(rule.old for rule in rules)
    message = f"What was {summary(olds)} now has more than one place: {summary([rule.new for rule in rules])}."
    return Step([*rules, *(Rule("drop", literal(old)) for old in olds)], f"{message} Copy it to each.")


def renumbered(attempt: Attempt) -> Proposal:
    """The same layers in the same order under other numbers, as when a Dropout joins a Sequential."""
    source, wanted = attempt.source_templates, attempt.target_templates
    shared = [folded for folded in source if folded in wanted and len(source[folded]) == len(wanted[folded])]
    if all(set(source[folded]) == set(wanted[folded]) for folded in shared):
        return Proposal()
    ours, theirs = (_stacks(name for folded in shared for name in side[folded]) for side in (source, wanted))
    rules = []
    for stack in sorted(ours, key=len, reverse=True):
        olds, news = ours[stack], theirs.get(stack, {})
        if [olds[number] for number in sorted(olds)] == [news[number] for number in sorted(news)]:
            moves = list(zip(sorted(olds), sorted(news), strict=True))
            # In this order no layer lands on one that has yet to move.
            moves = [(old, new) for old, new in moves if new < old] + [(o, n) for o, n in reversed(moves) if n > o]
            rules += [Rule("rename", f"{stack}{old}", f"{stack}{new}") for old, new in moves]
    message = f"The layers are numbered differently: in the model, {described(rules)}. Renumber them."
    return Proposal(Step(rules, message) if rules else None)


def _stacks(names: Iterable[str]) -> dict[str, dict[int, set[str]]]:
    """For each prefix that numbers follow, what lies under each number."""
    stacks: dict[str, dict[int, set[str]]] = {}
    for name in names:
        parts, folded = name.split("."), template(name).split(".")
        for at, part in enumerate(folded):
            if part == INDEX and is_small_number(parts[at]):
                layers = stacks.setdefault(".".join([*parts[:at], ""]), {})
                layers.setdefault(int(parts[at]), set()).add(".".join(folded[at + 1 :]))
    return stacks


def needless(attempt: Attempt) -> Proposal:
    strays = {folded: names for folded, names in attempt.strays.items() if folded in attempt.needless}
    if not strays or sum(INDEX in folded for folded in strays) > _MAX_GLOBS:
        return Proposal()
    held = summary([name for group in strays.values() for name in group])
    message = f"The checkpoint also holds {held}, which the model does not need. Drop what is extra."
    globs = [literal(folded if names[1:] else names[0]).replace(INDEX, "*") for folded, names in strays.items()]
    return Proposal(Step([Rule("drop", glob) for glob in globs], message))


def extra_parts(attempt: Attempt) -> Proposal:
    """Whole parts, such as an old head, that are all that keeps the checkpoint from loading."""
    if attempt.comparison.unfilled or attempt.comparison.shape_mismatches or not attempt.strays:
        return Proposal()
    known = {
        ".".join(parts[:at])
        for name in attempt.target_templates
        if (parts := name.split("."))
        for at in range(len(parts))
    }
    layers = {name.rpartition(".")[0] for name in attempt.target_templates if name.endswith(".weight")}
    globs = {}
    for folded in attempt.strays:
        parts = folded.split(".")
        at = next((at for at in range(1, len(parts)) if ".".join(parts[:at]) not in known), len(parts))
        part = ".".join(parts[:at])
        if INDEX in part or part.rpartition(".")[0] in layers:
            return Proposal()  # Without a piece of a layer, what is left would compute something else.
        globs[part] = literal(part) + ".*" * (at < len(parts))
    if len(globs) > _MAX_GLOBS:
        return Proposal()
    message = f"The checkpoint also holds {listed(map(quoted, globs))}, for which the model has no place."
    return Proposal(Step([Rule("drop", glob) for glob in globs.values()], f"{message} Drop what is extra."))
