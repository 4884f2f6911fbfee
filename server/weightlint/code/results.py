"""What an analysis finds, as plain records. Paths are absolute; one place may be listed once for each caller."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from weightlint.code_names import FindingCode
from weightlint.formats.checkpoint import Branch, Node
from weightlint.records import Severity

#: `problems` leaves out what only hover and completion need. `choices` is a quick look for completion alone:
#: it reports nothing and builds no model, so it may offer nothing where `everything` would.
Goal = Literal["problems", "choices", "everything"]

_SEVERITIES = ("error", "warning", "info")
CALLED_FROM = "Called from here"


class Span(NamedTuple):
    """Offsets count code points in the file's text, with its line ends as they are."""

    path: str
    start: int
    end: int

    def contains(self, other: "Span") -> bool:
        return self.path == other.path and self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.path == other.path and self.start < other.end and other.start < self.end


class Edit(NamedTuple):
    span: Span
    text: str


class Fix(NamedTuple):
    title: str
    #: They never overlap, and may lie in another file than the problem.
    edits: tuple[Edit, ...]
    #: What it may break or hide, in a few words. A fix with a risk is never preferred.
    risk: str = ""
    #: It is worth offering only if no fix before it is safe.
    is_fallback: bool = False
    #: It changes literals where they are written, which other code may use too.
    changes_literals: bool = False


class Problem(NamedTuple):
    code: FindingCode
    severity: Severity
    message: str
    span: Span
    fixes: tuple[Fix, ...] = ()
    #: The calls that led here and the place where the path was written, each with a few words.
    related: tuple[tuple[Span, str], ...] = ()
    #: Its load, where that lies in a shared module and a comment names the file. It may be another script's file.
    shared_load: Span | None = None

    @property
    def callers(self) -> list[Span]:
        """The calls that led here, innermost first."""
        return [span for span, words in self.related if words == CALLED_FROM]


class FileReference(NamedTuple):
    """An expression or config value that names an existing weight file or model folder."""

    span: Span
    path: str


class Subtree(NamedTuple):
    """An expression that holds part of a checkpoint, or a key that selects it."""

    span: Span
    #: The weight file.
    path: str
    #: As the code has it by now, after any renaming or filtering.
    node: Node


@dataclass
class LoadSite:
    """A call of a loader."""

    span: Span
    statement: Span
    argument: Span
    #: Its full name, such as `torch.load`.
    loader: str
    #: Whether it takes a folder or Hub id, not a file.
    takes_folder: bool
    #: The existing file or folder that it reads.
    path: str | None = None
    #: The path as far as the code tells it, whether or not anything is there.
    wanted: str | None = None
    #: What the code asks of the result: each is a chain of keys, joined by dots.
    keys: list[str] = field(default_factory=list)
    #: The tensors of the model that the result goes to, with their shapes where those are known.
    model_shapes: dict[str, tuple[int, ...] | None] = field(default_factory=dict)
    #: The calls that put the result into a model.
    uses: list[Span] = field(default_factory=list)
    #: Those offered for the problems of this one run of the loader.
    fixes: list[Fix] = field(default_factory=list)


class LoadCount(NamedTuple):
    """How many of a model's tensors a `load_state_dict` call fills."""

    span: Span
    loaded: int
    total: int
    is_from_run: bool = False


class KeyChoice(NamedTuple):
    """A string literal, quotes included, that is used as a key of `branch`."""

    span: Span
    branch: Branch


class ModuleChoice(NamedTuple):
    """A string literal or config value in `target_modules`."""

    span: Span
    #: The full names of the modules that peft can adapt.
    names: tuple[str, ...]


class Training(NamedTuple):
    """A call of TRL's `SFTTrainer`, or a config for it. A path is empty where it is not known."""

    span: Span
    tokenizer: str
    data: str
    max_length: int | None
    loss: Literal["all", "completion", "assistant"] | None
    chat_template: str
    #: Whether `chat_template_path` is set, to a file that is known or not.
    has_own_template: bool
    eos_token: str | None
    text_column: str | None


@dataclass
class Analysis:
    problems: list[Problem] = field(default_factory=list)
    files: list[FileReference] = field(default_factory=list)
    subtrees: list[Subtree] = field(default_factory=list)
    #: A path can be completed in each one's `argument`.
    loads: list[LoadSite] = field(default_factory=list)
    counts: list[LoadCount] = field(default_factory=list)
    key_choices: list[KeyChoice] = field(default_factory=list)
    module_choices: list[ModuleChoice] = field(default_factory=list)
    trainings: list[Training] = field(default_factory=list)
    #: The loads whose comment names a file that fits this script's model.
    suited: set[Span] = field(default_factory=set)
    #: The places, each with its file, that only the last real run could tell.
    from_run: set[tuple[Span, str]] = field(default_factory=set)
    #: How often each call and subscript ran, by its block and its node. Only for the goal `everything`.
    evaluations: Counter[tuple[Any, Any]] = field(default_factory=Counter)


def unexcused(problems: Iterable[Problem], suited: Iterable[Span]) -> list[Problem]:
    """A comment in a shared module names the file of one script. Once it suits one, the others are excused."""
    loads = set(suited)
    return [problem for problem in problems if problem.shared_load not in loads]


def merged(problems: Iterable[Problem]) -> list[Problem]:
    """A fault that several callers run into is one problem, at its worst."""
    worst_first = sorted(problems, key=lambda problem: (_SEVERITIES.index(problem.severity), problem.related))
    by_place: dict[tuple[Span, str, str], Problem] = {}
    for problem in worst_first:
        key = problem.span, problem.code, problem.message
        worst = by_place.get(key, problem)
        related = tuple(dict.fromkeys(worst.related + problem.related))
        by_place[key] = worst._replace(related=related)
    return [by_place[key] for key in sorted(by_place)]
