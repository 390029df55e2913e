"""Text as the search reads it. Passages and questions go the same way, so that their words meet."""

import re

# Thai, Lao, Burmese, Khmer, kana and Han have no spaces, and Hangul joins particles to its words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_RUN = re.compile(f"[{_UNSPACED}]+")
_HAN = re.compile("[\u3400-\u9fff]")
_CAMEL_CASE = re.compile(r"\b(?=[A-Za-z0-9]+?(?:[a-z0-9][A-Z]|[A-Z][a-z]))[A-Za-z0-9]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_INNER_CAPITAL = re.compile(r"[A-Z](?<=[A-Za-z0-9][A-Z])")  # a quick test that most prose fails
# Not \W, which would cut Hindi and Thai at every vowel sign. An escaped line break is one inside JSON.
_BETWEEN = re.compile(r"\\[nrt]|[\0-/:-@\[-`{-¿،؛؟।\u2000-\u206f\u3000-\u3004\u3008-\u303f\ud800-\udfff！-／：-？]")


def searchable(text: str) -> str:
    """Words between spaces: `parseConfig` is also `parse` and `Config`, and unspaced text is pairs of letters."""
    text = _BETWEEN.sub(" ", text)
    text = text if text.isascii() else _RUN.sub(_pairs, text)
    return _CAMEL_CASE.sub(_with_parts, text) if _INNER_CAPITAL.search(text) else text


def _with_parts(word: re.Match[str]) -> str:
    return f"{word[0]} {_HUMP.sub(' ', word[0])}"


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    pairs = [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
    return f" {' '.join(pairs + _HAN.findall(run))} "  # one Han character is often a word
