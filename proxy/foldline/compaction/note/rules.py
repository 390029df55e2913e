"""The sentences in which a person lays down a standing rule, known by words such as never, always and must.

A language that is not listed loses little: where messages must go, the short ones go last.
"""

import re
import string

LONGEST = 400  # characters of a rule
EDGE = 4000  # characters at each end of a message; the middle of a longer one is pasted

# Languages that put spaces between words. An apostrophe is dropped: don't is dont.
_WORDS = """
never always must mustnt dont avoid only remember forbidden prohibited rule important shouldnt stop
nunca siempre jamás prohibido evita recuerda debes sempre proibido evite lembre mai vietato ricorda devi
jamais toujours interdit évite évitez uniquement nie niemals immer verboten darfst keinesfalls musst
nooit altijd verboden aldrig alltid altid aldri koskaan aina älä nigdy zawsze nikdy vždy niciodată întotdeauna soha
mindig asla daima sakın jangan selalu dilarang đừng luôn cấm kamwe usiwahi huwag ποτέ πάντα μην
никогда всегда нельзя запрещено обязательно ніколи завжди заборонено
أبدا أبداً أبدًا دائما دائماً دائمًا ممنوع يجب هرگز همیشه לעולם תמיד אסור कभी हमेशा मत কখনো সবসময়
"""
_MARKERS = frozenset(word.encode() for word in _WORDS.split())
_PHRASES = ("do not ", "from now on", "make sure", "not allowed", "no longer", "under no ", "should not ")
_UNSPACED = re.compile(
    "不要|不得|不准|不能|禁止|永远|永遠|总是|總是|始终|务必|務必|必须|必須|千万|绝不|记住|切勿"
    "|絶対|必ず|常に|決して|ないで|いけません|절대|항상|반드시|금지|지 마|ห้าม|อย่า|เสมอ"
)
_STORY = re.compile(
    r"\b(?:i|i've|i'm|i'd|he|she|they|it's|that's) (?:\w+ )?(?:never|always|only|don't|do not)(?! want)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?।؟]) +|(?<=[。！？])|\n")
_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


def rules_in(text: str) -> list[str]:
    if len(text) > 2 * EDGE:
        text = f"{text[:EDGE]}\n{text[-EDGE:]}"
    if not _has_marker(text):
        return []
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(text) if len(sentence) <= LONGEST)
    return [sentence for sentence in sentences if _has_marker(sentence) and _is_no_story(sentence)]


def _has_marker(text: str) -> bool:
    text = text.lower().replace("’", "'")
    return (
        not _MARKERS.isdisjoint(text.encode(errors="replace").translate(_PUNCTUATION, b"'").split())
        or any(map(text.__contains__, _PHRASES))
        or (not text.isascii() and bool(_UNSPACED.search(text)))
    )


def _is_no_story(sentence: str) -> bool:
    """'I have never been there' binds nobody."""
    rest, stories = _STORY.subn("", sentence.lower().replace("’", "'"))
    return not sentence.endswith("?") and (not stories or _has_marker(rest))
