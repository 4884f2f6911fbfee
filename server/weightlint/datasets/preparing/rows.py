"""The way in: a labeler for a tokenizer and settings, and rows prepared with it."""

from pathlib import Path

from weightlint.datasets.preparing import workers
from weightlint.datasets.preparing.drafts import Refused
from weightlint.datasets.preparing.labels import Labeler, PreparedRow
from weightlint.datasets.preparing.recipe import recipe_for
from weightlint.datasets.reading.batch import Content
from weightlint.datasets.settings import Settings
from weightlint.runtime.cache import cached
from weightlint.tokenizer.loading import load


@cached(4)
def labeler_for(folder: Path, settings: Settings) -> Labeler:
    workers.warm_up()
    engine = load(folder)
    return Labeler(engine, recipe_for(folder, engine, settings))


def prepare_rows(labeler: Labeler, contents: list[Content]) -> list[PreparedRow | Refused]:
    """Ends early, after a row on which the template had to be stopped."""
    return labeler.prepare(workers.submit(labeler.recipe, contents).result())
