"""A folder's chat templates, and which of them a chat gets."""

from dataclasses import dataclass
from pathlib import Path

from weightlint.runtime import files
from weightlint.tokenizer.folder import CONFIG, TEMPLATE, TEMPLATE_FOLDER, is_gguf, read_config, read_text, unloadable
from weightlint.tokenizer.gguf.vocabulary import template_sources
from weightlint.tokenizer.places import Place, at_key, at_offset, in_string


@dataclass(frozen=True)
class Template:
    source: str
    #: Its own file, or the config that holds it as a string.
    path: Path
    #: False in a GGUF, where a line would lead nowhere.
    has_lines: bool = True

    def place(self, offset: int = 0) -> Place:
        if not self.has_lines:
            return Place(self.path)
        if self.path.name == CONFIG:
            return in_string(self.path, self.source, offset)
        return at_offset(self.path, self.source, offset)

    def place_of(self, *texts: str) -> Place:
        """The first of these texts that it has, else its start."""
        return self.place(next((self.source.find(text) for text in texts if text in self.source), 0))

    def place_of_line(self, line: int | None) -> Place:
        lines = self.source.split("\n")[: line or 1]
        return self.place(len("\n".join(lines)) - len(lines[-1].lstrip()))


def read_templates(folder: Path) -> dict[str, Template]:
    """By name. Template files win over the config."""
    if is_gguf(folder):
        return {name: Template(source, folder, has_lines=False) for name, source in template_sources(folder).items()}
    extra = [folder / TEMPLATE_FOLDER / name for name in files.entries(folder / TEMPLATE_FOLDER)]
    paths = {"default": folder / TEMPLATE} | {path.stem: path for path in extra if path.suffix == ".jinja"}
    if found := {name: Template(read_text(path), path) for name, path in paths.items() if files.is_file(path)}:
        return found
    setting = read_config(folder / CONFIG).get("chat_template") or {}
    try:
        if isinstance(setting, list):
            setting = {entry["name"]: entry["template"] for entry in setting}
        named = {"default": setting} if isinstance(setting, str) else setting
        return {name: Template(source + "", folder / CONFIG) for name, source in named.items()}
    except (AttributeError, KeyError, TypeError):
        message = '`chat_template` must be text, or a list of `{"name", "template"}` objects.'
        raise unloadable("template-error", message, *at_key(folder / CONFIG, "chat_template")) from None
