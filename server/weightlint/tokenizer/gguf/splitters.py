"""The pre-tokenizers that `tokenizer.ggml.pre` names: how a text is cut into words before pairs are merged.

A GGUF holds only the name. Each row is tested against `llama-tokenize`, which in places departs from the model's
`tokenizer.json`; a name that is not here gets no ids.
"""

from typing import NamedTuple


class Splitter(NamedTuple):
    #: Each cuts the pieces that the one before it left.
    patterns: tuple[str, ...]
    #: Whether a word that is in the vocabulary is taken whole, without merging.
    takes_whole_words: bool = False
    #: Whether a text gets BOS where the file does not say.
    adds_bos: bool = False
    #: False where tokens are plain text, with `▁` for a space.
    is_byte_level: bool = True


_CONTRACTION = r"(?:'[sStTmMdD]|'[rRvV][eE]|'[lL][lL])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_DIGIT = r"\p{N}"
_THREE_DIGITS = r"\p{N}{1,3}"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
#: llama.cpp does not count `~` as a symbol.
_SYMBOL = r"[\p{S}&&[^~]]"


def _gpt4(digits: str, letter: str = r"\p{L}") -> str:
    return rf"{_CONTRACTION}|{_LEAD}[{letter}]+|{digits}| ?[^\s{letter}\p{{N}}]+[\r\n]*|{_SPACES}"


def _by_case(digits: str, ending: str = "") -> str:
    """Cuts `camelCase`. llama.cpp tells the case of ASCII letters only."""
    upper, lower = r"[\p{L}&&[^a-z]]", r"[\p{L}&&[^A-Z]]"
    words = f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u0800-\u9fa5\uac00-\ud7ff&&\\S]+", _DIGIT)
_DEEPSEEK_V3 = (
    _THREE_DIGITS,
    "[\u4e00-\u9fa5\u3040-\u30ff]+",
    rf"[!-/:-@\[-`{{-~][A-Za-z]+|[^\r\n\p{{L}}\p{{P}}{_SYMBOL}]?[\p{{L}}\p{{M}}]+"
    rf"| ?[\p{{P}}{_SYMBOL}]+[\r\n]*|{_SPACES}",
)
_ROWS = {
    "default": Splitter((r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9]{3}")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum": Splitter((_GPT2,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b": Splitter((_DIGIT, _GPT2)),
    "falcon": Splitter((r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9]{3}")),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2": Splitter(
        (_gpt4(_THREE_DIGITS),), takes_whole_words=True, adds_bos=True
    ),
    "dbrx smaug-bpe glm4 chatglm-bpe": Splitter((_gpt4(_THREE_DIGITS),)),
    "qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan solar-open kormo grok-2": Splitter((_gpt4(_DIGIT),)),
    "bailingmoe bailingmoe2 llada-moe": Splitter((_gpt4(_DIGIT),)),
    "qwen35": Splitter((_gpt4(_DIGIT, letter=r"\p{L}\p{M}"),)),
    "gpt-4o llama4 kanana2 minimax-m2": Splitter((_by_case(_THREE_DIGITS, ending=f"{_CONTRACTION}?"),)),
    "tekken": Splitter((_by_case(_DIGIT),), takes_whole_words=True, adds_bos=True),
    "deepseek-coder": Splitter(_DEEPSEEK_CODER),
    "deepseek-v3 hunyuan-dense joyai-llm": Splitter(_DEEPSEEK_V3),
    "bloom poro-chat gpt3-finnish": Splitter((_BLOOM,)),
    "viking": Splitter((_BLOOM, _DIGIT)),
    "gemma4": Splitter((r"\n+",), adds_bos=True, is_byte_level=False),
}
SPLITTERS = {name: splitter for names, splitter in _ROWS.items() for name in names.split()}
