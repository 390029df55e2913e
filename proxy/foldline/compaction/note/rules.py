"""The sentences in which a person lays down a standing rule, known by words such as never, always and must.

A language that is not listed loses little: where messages must go, the short ones go last.
"""

import re
import string

LONGEST = 400  # characters of a rule
EDGE = 4000  # characters at each end of a message; the middle of a longer one is pasted

# In English these words mostly tell a story ("I have never been"), so their place in the sentence must agree.
_ENGLISH_WORDS = """
never always must mustnt not dont shouldnt avoid only remember forbidden sure stop no now important rule
"""
_ENGLISH = re.compile(
    r"(?:^\W{0,9}|[,;:(>*-] ?|\b(?:please|and|but|also|so|just|you|we|should|you to) )"
    r"(?:never|always|don'?t|do not|avoid|only|remember|make sure|be sure|stop)\b"
    r"|\bmust(?! have)|should ?n[o']t|forbidden|not allowed|from now on|under no |n[o']t want"
    r"|^no \w|(?:rule|important):"
)
# Other languages that put spaces between words.
_WORDS = """
nunca siempre jamás prohibido evita recuerda debes sempre proibido evite lembre mai vietato ricorda devi
jamais toujours interdit évite évitez uniquement nie niemals immer verboten darfst keinesfalls musst
nooit altijd verboden aldrig alltid altid aldri koskaan aina älä nigdy zawsze nikdy vždy niciodată întotdeauna soha
mindig asla daima sakın jangan selalu dilarang đừng luôn cấm kamwe usiwahi huwag ποτέ πάντα μην
никогда всегда нельзя запрещено обязательно ніколи завжди заборонено
أبدا أبداً أبدًا دائما دائماً دائمًا ممنوع يجب هرگز همیشه לעולם תמיד אסור कभी हमेशा मत কখনো সবসময়
"""
_MARKERS = frozenset(_WORDS.encode().split())
_ENGLISH_MARKERS = frozenset(_ENGLISH_WORDS.encode().split())
_UNSPACED = re.compile(
    "不要|不得|不准|不能|禁止|永远|永遠|总是|總是|始终|务必|務必|必须|必須|千万|绝不|记住|切勿"
    "|絶対|必ず|常に|決して|ないで|いけません|절대|항상|반드시|금지|지 마|ห้าม|อย่า|เสมอ"
)
_SENTENCE_END = re.compile(r"(?<=[.!?।؟]) +|(?<=[。！？])|\n")
_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


def rules_in(text: str) -> list[str]:
    if len(text) > 2 * EDGE:
        text = f"{text[:EDGE]}\n{text[-EDGE:]}"
    if not _binds(text, whole=True):
        return []
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(text) if len(sentence) <= LONGEST)
    return [sentence for sentence in sentences if not sentence.endswith("?") and _binds(sentence)]


def _binds(text: str, *, whole: bool = False) -> bool:
    """For a `whole` message, only whether one of its sentences might."""
    text = text.lower().replace("’", "'")
    words = text.encode(errors="replace").translate(_PUNCTUATION, b"'").split()
    return (
        not _MARKERS.isdisjoint(words)
        or (not _ENGLISH_MARKERS.isdisjoint(words) and (whole or bool(_ENGLISH.search(text))))
        or (not text.isascii() and bool(_UNSPACED.search(text)))
    )
