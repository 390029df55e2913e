"""Turns passages into the words of a search index, and a question into search terms.

Both go through `index_words`, so that they match. A term is written in the query syntax of SQLite's FTS5.
"""

import re
from typing import NamedTuple

MOST_TERMS = 64  # terms in one search, to bound its time
MOST_NAMES = 16  # at most this many of those terms are whole names such as `A-1004`
LONGEST_ENDING = 2  # letters that may differ at the end of an inflected word
CHARACTERS_PER_WORD = 2.5  # a word's length in scripts without spaces: less in Chinese, more in Thai
SHORTEST_STEM = 4  # letters; fewer would match unrelated words
# A term with hiragana keeps this share of its weight. Japanese writes its grammar in hiragana, and is indexed as pairs
# of letters. A question has a dozen pairs of mere grammar, some rare by chance, which would outweigh its one noun.
HIRAGANA_SHARE = 0.2

# An attachment has no words of its own, so it is indexed under these.
PICTURE_WORDS = (
    "picture image photo screenshot attachment foto imagen imagem immagine Bild фото картинка 图片 照片 写真 画像 사진"
)

# Filler says nothing of a topic: grammar, courtesy, and telling the model to go on. It is not searched for. In a
# language that is not listed here it is searched for, but weighs little because it is common.
_FILLER = """
    a an the and or but so if then than of to in on at for with from by as about into up out not no yes
    am is are was were be been being do does did done has have had can could will would shall should may might
    i you he she it we they me him her us them my your his its our their this that these those there here
    s t d m ll re ve don didn doesn isn what whats when where which who whom whose why how any some anything else
    ok okay please thanks thank sure right really just now again go going ahead continue proceed next more ready
    hi hey hello wow oh well good great tell give show remind remember recall said told mentioned earlier
    happen happens happened
    el la los las un una de del en y o que qué es era mi tu su por favor para con cuál cómo vale sí puedes
    sigue seguir continúa continuar gracias le les des du et est ce tu vous je mon ma quel quelle peux pouvez
    accord oui continuer continuez merci der die das ein eine und ist war ich sie mein meine wie kannst bitte ja
    weiter weitermachen danke mach il di che e è puoi continua continuare grazie pode você obrigado sim
    и в на что как это я ты вы мой да ок хорошо можешь дальше продолжай продолжить продолжим спасибо
"""
FILLER = frozenset(_FILLER.split())
_UNSPACED_FILLER = """
    什么 什麼 多少 可以 继续 繼續 谢谢 好的 好吗 告诉 记得 [的了吗嗎呢吧是我你请請]
    続けて ください もらえ でしたか ですか ますか っけ 教えて はい 계속 해줄래 해주세요
"""
UNSPACED_FILLER = re.compile("|".join(_UNSPACED_FILLER.split()))

_ASCII_PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}
# Punctuation outside ASCII: Latin-1, Arabic, Hindi, general and East Asian, and also lone surrogates.
# It is not \W, which would cut Hindi and Thai at every vowel sign.
_OTHER_PUNCTUATION = re.compile("[\x80-¿،؛؟।\u2000-\u206f\u3000-\u3004\u3008-\u303f\ud800-\udfff！-／：-？]+")
# Thai, Lao, Burmese, Khmer, kana and Han have no spaces, and Hangul joins particles to its words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_HAN = re.compile("[\u3400-\u9fff]")
_HIRAGANA = re.compile("[\u3040-\u309f]")
_KATAKANA_WORD = re.compile("[\u30a1-\u30fa][\u30a1-\u30fa\u30fc]+")
_WORD = re.compile(r"[^\W\d_]{2,40}")
# A word such as `parseConfig` or `HTTPServer`, with the space before it.
_CAMEL_CASE_WORD = re.compile(r" (?:[A-Z]*+[a-z0-9]++[A-Z]|[A-Z]{2,}+[a-z])[^ ]*+")
# The place between two parts of such a word.
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Words that are joined by punctuation, as in `A-1004` or `src/main.ts`.
_JOINED_NAME = re.compile(r"[^\W_]{1,40}+(?:[-_./:][^\W_]{1,40}+){1,8}")
_WORD_AND_NUMBER = re.compile(r"(?<= )([^\W\d]{1,40}) +(\d{1,9})\b")


def search_terms(text: str) -> list[str]:
    """A term for each name such as `A-1004` or `main.ts` as a whole, and one for each word that is not filler."""
    terms = []
    for name in _JOINED_NAME.findall(text)[:MOST_NAMES]:
        phrase = index_words(name).strip().lower()
        terms.append(f'"{phrase}"')
    without_filler = UNSPACED_FILLER.sub(" ", text)
    for word in index_words(without_filler).lower().split():
        if word not in FILLER and any(character.isalnum() for character in word):
            terms.append(_term_for(word))
    return list(dict.fromkeys(terms))[:MOST_TERMS]


def share_of(term: str) -> float:
    """How much of its weight a term keeps."""
    return HIRAGANA_SHARE if _HIRAGANA.search(term) else 1


def spelling_of(term: str) -> str:
    """Its letters, without the syntax of a query."""
    return term.strip('"*')


class Name(NamedTuple):
    spelling: str
    term: str


def names_in(text: str) -> list[Name]:
    """The words that may name a person, a place or a thing: those with a capital, and those in katakana.

    Of too many, the longest are taken. Where every noun has a capital, the short ones are the everyday ones.
    """
    spellings = {word: None for word in _WORD.findall(text) if word[0].isupper() and word.lower() not in FILLER}
    names = [Name(word, _term_for(word.lower())) for word in spellings]
    for word in dict.fromkeys(_KATAKANA_WORD.findall(text)):
        names.append(Name(word, f'"{index_words(word).strip()}"'))
    if len(names) > MOST_TERMS:
        names.sort(key=lambda name: len(name.spelling), reverse=True)
    return names[:MOST_TERMS]


def word_count(text: str) -> float:
    unspaced_characters = sum(len(run) for run in _UNSPACED.findall(text))
    spaced_words = _OTHER_PUNCTUATION.sub(" ", _UNSPACED.sub(" ", text)).split()
    return len(spaced_words) + unspaced_characters / CHARACTERS_PER_WORD


def numbered_terms(text: str) -> list[str]:
    """A term for each name such as `step 3`, whose number alone is found all over a listing or a log."""
    terms = []
    for word, number in _WORD_AND_NUMBER.findall(index_words(text).lower()):
        if word not in FILLER:
            terms.append(f'"{word} {number}"')
    return list(dict.fromkeys(terms))[:MOST_NAMES]


def _term_for(word: str) -> str:
    """The search term for a word. The index stems only English, so a long word with other letters becomes a prefix."""
    if word.isascii() or len(word) <= SHORTEST_STEM:
        return f'"{word}"'
    stem = word[: max(len(word) - LONGEST_ENDING, SHORTEST_STEM)]
    return f'"{stem}"*'


def index_words(text: str) -> str:
    """Words between spaces. `parseConfig` also gives `parse` and `Config`, and unspaced text gives pairs of letters."""
    text = text.replace("\\n", " ")  # a line break inside JSON
    text = " " + text.translate(_ASCII_PUNCTUATION)
    if not text.isascii():
        text = _OTHER_PUNCTUATION.sub(" ", text)
        text = _UNSPACED.sub(_as_pairs, text)
    return _CAMEL_CASE_WORD.sub(_with_its_parts, text)


def _with_its_parts(word: re.Match[str]) -> str:
    return word[0] + _CAMEL_CASE_JOINT.sub(" ", word[0])


def _as_pairs(match: re.Match[str]) -> str:
    """A run of text without spaces as its overlapping pairs of letters, which stand in for words."""
    run = match[0]
    words = [run[start : start + 2] for start in range(len(run) - 1)]
    words += _HAN.findall(run)  # one Han character is often a word
    return f" {' '.join(words) or run} "
