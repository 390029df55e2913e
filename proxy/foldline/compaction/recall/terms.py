"""Turns passages into the words of a search index, and what is asked into search terms.

Both go through `index_words`, so that they match. A *term* is written in the query syntax of SQLite's FTS5:

    "hotel"      a word, which the index also finds in its other English forms
    "main ts"    a phrase: these words, one right after the other
    "гостини"*   any word that starts so
    "a" OR "b"   either of these, which are forms of one word

Some scripts are *unspaced*: they do not set their words apart. There, each pair of letters stands in for a word.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from foldline.compaction.recall.word_forms import Language, forms_of, languages_of

MOST_TERMS = 64  # terms in one search, to bound its time
MOST_PHRASES = 16  # phrases of one kind that are taken from a text, such as `main.ts` or `step 3`
LONGEST_ENDING = 2  # letters that may differ at the end of an inflected word
SHORTEST_STEM = 4  # letters; fewer would match unrelated words
CHARACTERS_PER_UNSPACED_WORD = 2.5  # one figure for all these scripts; Chinese words are shorter, Thai ones longer
# A term with hiragana keeps this share of its weight. Japanese writes its grammar in hiragana, and is indexed as pairs
# of letters. The particles and verb endings of a question give a dozen such pairs. Some of those are rare by chance,
# and together they would outweigh the question's one noun.
HIRAGANA_SHARE = 0.2

# An attachment has no words of its own, and a passage only says "[with a picture or file]". The search index takes
# these words in place of that mark, so that a question about "the photo" finds the message.
PICTURE_WORDS = (
    "picture image photo screenshot attachment foto imagen imagem immagine Bild фото картинка 图片 照片 写真 画像 사진"
)

# Filler says nothing of a topic: grammar, courtesy, and telling the model to go on. It is not searched for. In a
# language that is not listed here it is searched for, but weighs little because it is common.
_FILLER_WORDS = """
    a an the and or but so if then than of to in on at for with from by as about into up out not no yes
    am is are was were be been being do does did done has have had can could will would shall should may might
    i you he she it we they me him her us them my your his its our their this that these those there here
    s t d m ll re ve don didn doesn isn what whats when where which who whom whose why how any some anything else
    ok okay please thanks thank sure right really just now again go going ahead continue proceed next more ready
    hi hey hello wow oh well good great tell give show remind remember recall said told mentioned earlier
    happen happens happened let lets yeah yep
    el la los las un una de del en y o que qué es era mi tu su por favor para con cuál cómo vale sí puedes
    sigue seguir continúa continuar gracias le les des du et est ce tu vous je mon ma quel quelle peux pouvez
    accord oui continuer continuez merci der die das ein eine und ist war ich sie mein meine wie kannst bitte ja
    weiter weitermachen danke mach il di che e è puoi continua continuare grazie pode você obrigado sim
    и в на что как это я ты вы мой да ок хорошо можешь дальше продолжай продолжить продолжим спасибо
    у с к о по за из от для кто кого кому чем где куда когда там
"""
_FILLER = frozenset(_FILLER_WORDS.split())
# The same for Chinese, Japanese and Korean. Each entry is a regular expression, and is removed wherever it stands.
_UNSPACED_FILLER_PATTERNS = """
    什么 什麼 多少 可以 继续 繼續 谢谢 好的 好吗 告诉 记得 [的了吗嗎呢吧是我你请請]
    続けて ください もらえ でしたか ですか ますか っけ 教えて はい 계속 해줄래 해주세요
"""
_UNSPACED_FILLER = re.compile("|".join(_UNSPACED_FILLER_PATTERNS.split()))

_OR = " OR "

# Marks that most writers leave out: the dots of the Russian ё, and Arabic's hamza on an alif and its vowel signs.
# The index itself drops only the accents of Latin letters.
_TO_PLAIN_SPELLING = str.maketrans("ёЁأإآ", "еЕااا", "\u064b\u064c\u064d\u064e\u064f\u0650\u0651\u0652")
_ASCII_PUNCTUATION_TO_SPACE = {code: " " for code in range(128) if not chr(code).isalnum()}
# Punctuation outside ASCII: Latin-1, Arabic, Hindi, general and East Asian, and also lone surrogates.
# It is not \W, which would cut Hindi and Thai at every vowel sign.
_OTHER_PUNCTUATION = re.compile("[\x80-¿،؛؟।\u2000-\u206f\u3000-\u3004\u3008-\u303f\ud800-\udfff！-／：-？]+")
# Thai, Lao, Burmese, Khmer, kana and Han have no spaces, and Hangul joins particles to its words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_HAN = re.compile("[\u3400-\u9fff]")  # a Chinese character, such as 東
# A Korean word of one syllable with its particle, such as 차가 or 차는, "the car". No pair of letters is in both.
_SYLLABLE_WITH_PARTICLE = re.compile(
    "([\uac00-\ud7af])(?:[이가은는을를의에도만과와로랑]|에서|에는|으로|이랑|까지|부터)"
)
_HIRAGANA = re.compile("[\u3040-\u309f]")  # such as の
_KATAKANA_WORD = re.compile("[\u30a1-\u30fa][\u30a1-\u30fa\u30fc]+")  # such as マリア, "Maria"
_WORD_OF_LETTERS = re.compile(r"[^\W\d_]{2,40}")
# A word such as `parseConfig` or `HTTPServer`, with the space before it.
_CAMEL_CASE_WORD = re.compile(r" (?:[A-Z]*+[a-z0-9]++[A-Z]|[A-Z]{2,}+[a-z])[^ ]*+")
# The place between two parts of such a word: before `Config`, and before `Server`.
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Words that are joined by punctuation, as in `A-1004` or `src/main.ts`.
_IDENTIFIER = re.compile(r"[^\W_]{1,40}+(?:[-_./:][^\W_]{1,40}+){1,8}")
_WORD_AND_NUMBER = re.compile(r"(?<= )([^\W\d]{1,40}) +(\d{1,9})\b")  # `step 3`, after a space


# Search terms


def search_terms(text: str) -> list[str]:
    """A phrase for each identifier such as `A-1004` or `main.ts`, and then a term for each word that is not filler."""
    terms = []
    for identifier in _IDENTIFIER.findall(text)[:MOST_PHRASES]:
        phrase = index_words(identifier).strip().lower()
        terms.append(f'"{phrase}"')
    languages = languages_of(text)
    without_unspaced_filler = _UNSPACED_FILLER.sub(" ", text)
    for word in index_words(without_unspaced_filler).lower().split():
        if word not in _FILLER and any(character.isalnum() for character in word):
            terms.append(_term_for(word, languages))
    return list(dict.fromkeys(terms))[:MOST_TERMS]


def word_and_number_terms(text: str) -> list[str]:
    """A phrase for each pair such as `step 3`. The number alone would be found all over a listing or a log."""
    terms = []
    for word, number in _WORD_AND_NUMBER.findall(index_words(text).lower()):
        if word not in _FILLER:
            terms.append(f'"{word} {number}"')
    return list(dict.fromkeys(terms))[:MOST_PHRASES]


def _term_for(word: str, languages: Sequence[Language]) -> str:
    """The search term for a word in lower case, from a text in these `languages`."""
    forms = [*forms_of(word, languages), _form_in_any_language(word)]
    return _OR.join(dict.fromkeys(forms))


def _form_in_any_language(word: str) -> str:
    """The index stems only English, so a long word that is not ASCII becomes a prefix."""
    if word.isascii() or len(word) <= SHORTEST_STEM:
        return f'"{word}"'
    stem = word[: max(len(word) - LONGEST_ENDING, SHORTEST_STEM)]
    return f'"{stem}"*'


def discount_for_hiragana(term: str) -> float:
    """The factor by which ranking multiplies the term's weight. It is 1 for every script but hiragana."""
    return HIRAGANA_SHARE if _HIRAGANA.search(term) else 1


def spelling_of(term: str) -> str:
    """The term's letters, without the query syntax. Of a word with several forms, they are those of its stem."""
    first_form = term.partition(_OR)[0]  # `forms_of` puts the bare stem first
    return first_form.strip('"*')


class PossibleName(NamedTuple):
    spelling: str  # as the text has it
    term: str


def possible_names(text: str) -> list[PossibleName]:
    """The words that may name a person, a place or a thing: those with a capital, and those in Japanese katakana.

    Recall and look-ups use them to find the latest mention of each name in what was asked.
    Of too many, the longest are taken. In German, where every noun has a capital, the short ones are the everyday ones.
    """
    names = []
    languages = languages_of(text)
    for word in dict.fromkeys(_WORD_OF_LETTERS.findall(text)):
        if word[0].isupper() and word.lower() not in _FILLER:
            as_indexed = word.translate(_TO_PLAIN_SPELLING).lower()
            names.append(PossibleName(word, _term_for(as_indexed, languages)))
    for word in dict.fromkeys(_KATAKANA_WORD.findall(text)):
        letter_pairs = index_words(word).strip()
        names.append(PossibleName(word, f'"{letter_pairs}"'))
    if len(names) > MOST_TERMS:
        names.sort(key=lambda name: len(name.spelling), reverse=True)
    return names[:MOST_TERMS]


# Words


def word_count(text: str) -> float:
    """How many words the text has. For unspaced text, that is estimated from its length."""
    unspaced_characters = sum(len(run) for run in _UNSPACED.findall(text))
    spaced_text = _UNSPACED.sub(" ", text)
    spaced_words = _OTHER_PUNCTUATION.sub(" ", spaced_text).split()
    return len(spaced_words) + unspaced_characters / CHARACTERS_PER_UNSPACED_WORD


def index_words(text: str) -> str:
    """The text as the index takes it: words that each follow a space, without punctuation.

    `parseConfig()` gives ` parseConfig parse Config`, and unspaced text gives pairs of letters.
    """
    text = text.replace("\\n", " ")  # a line break inside JSON
    text = " " + text.translate(_ASCII_PUNCTUATION_TO_SPACE)
    if not text.isascii():
        text = _OTHER_PUNCTUATION.sub(" ", text.translate(_TO_PLAIN_SPELLING))
        text = _UNSPACED.sub(_as_letter_pairs, text)
    return _CAMEL_CASE_WORD.sub(_followed_by_its_parts, text)


def _followed_by_its_parts(camel_case_word: re.Match[str]) -> str:
    word = camel_case_word.group()
    return word + _CAMEL_CASE_JOINT.sub(" ", word)


def _as_letter_pairs(unspaced_run: re.Match[str]) -> str:
    """The run as overlapping pairs of letters: `東京駅` gives `東京 京駅 東 京 駅`. A lone letter stays as it is."""
    run = unspaced_run.group()
    words = [run[start : start + 2] for start in range(len(run) - 1)]
    words += _HAN.findall(run)  # one Han character is often a word
    short_korean_word = _SYLLABLE_WITH_PARTICLE.fullmatch(run)
    if short_korean_word:
        words.append(short_korean_word[1])
    return f" {' '.join(words) or run} "
