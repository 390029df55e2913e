"""Text as the search reads it. Passages and queries are split into words in the same way, so that they match."""

import re

from foldline.compaction.recall.filler import FILLER, UNSPACED_FILLER

MOST_TERMS = 64
ENDING = 2  # letters that may differ at the end of an inflected word
SHORTEST_STEM = 4
# An attachment has no words, so it is found by these.
PICTURE = (
    "picture image photo screenshot attachment foto imagen imagem immagine Bild фото картинка 图片 照片 写真 画像 사진"
)

_PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}
# Not \W, which would cut Hindi and Thai at every vowel sign.
_OTHER_PUNCTUATION = re.compile("[\x80-¿،؛؟।\u2000-\u206f\u3000-\u3004\u3008-\u303f\ud800-\udfff！-／：-？]+")
# Thai, Lao, Burmese, Khmer, kana and Han have no spaces, and Hangul joins particles to its words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_HAN = re.compile("[\u3400-\u9fff]")
_CAMEL_CASE = re.compile(r" (?:[A-Z]*+[a-z0-9]++[A-Z]|[A-Z]{2,}+[a-z])[^ ]*+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_COMPOUND = re.compile(r"[^\W_]{1,40}+(?:[-_./:][^\W_]{1,40}+){1,8}")
_NUMBERED = re.compile(r"(?<= )([^\W\d]{1,40}) +(\d{1,9})\b")


def terms_of(text: str) -> list[str]:
    """What to search for, in the syntax of FTS5: each word, and each name such as `A-1004` or `main.ts` as a whole."""
    words = searchable(UNSPACED_FILLER.sub(" ", text)).lower().split()
    terms = [_term(word) for word in words if word not in FILLER and any(map(str.isalnum, word))]
    names = [f'"{searchable(name).strip().lower()}"' for name in _COMPOUND.findall(text)]
    return list(dict.fromkeys(names[: MOST_TERMS // 4] + terms))[:MOST_TERMS]


def numbered_in(text: str) -> list[str]:
    """Terms for names such as `step 3`, whose number alone is found all over a listing or a log."""
    pairs = _NUMBERED.findall(searchable(text).lower())
    return list(dict.fromkeys(f'"{word} {number}"' for word, number in pairs if word not in FILLER))[: MOST_TERMS // 4]


def _term(word: str) -> str:
    """The index stems only English. A long word in another alphabet matches with any ending."""
    if word.isascii() or len(word) <= SHORTEST_STEM:
        return f'"{word}"'
    return f'"{word[: max(len(word) - ENDING, SHORTEST_STEM)]}"*'


def searchable(text: str) -> str:
    """Words between spaces: `parseConfig` is also `parse` and `Config`, and unspaced text is pairs of letters."""
    text = " " + text.replace("\\n", " ").translate(_PUNCTUATION)  # the first is a line break inside JSON
    if not text.isascii():
        text = _UNSPACED.sub(_pairs, _OTHER_PUNCTUATION.sub(" ", text))
    return _CAMEL_CASE.sub(lambda word: word[0] + _HUMP.sub(" ", word[0]), text)


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    pairs = [run[i : i + 2] for i in range(len(run) - 1)]
    return f" {' '.join(pairs + _HAN.findall(run) or [run])} "  # one Han character is often a word
