"""Tells what kind of reply a person's short message is, and finds the assistant's sentences on which it depends.

`talk.py`, `exchanges.py` and `instructions.py` ask here.

    assistant: The Tuesday ferry costs 86 euros. Shall I book it?
    user: Yes.

"Yes." means nothing without the *question*, and the question little without the sentence before it. The two together
are the *offer*. An offer need not ask anything: "I can book it, if you like." A reply such as "2, please" depends on
an *option*, which is a line that starts with a number or a letter.

A *position* is a sentence's place in `Quote.sentences`. Short texts are measured in UTF-8 bytes, which follow tokens
across scripts more closely than characters do. From the smallest up, the sizes are a *bare reply*, a *short reply* and
a *short message*, which is about two sentences.
"""

import re

from foldline.compaction.note.quotes import Quote
from foldline.compaction.note.ranking import list_item_positions, utf8_bytes
from foldline.core.text import is_question

BARE_REPLY_BYTES = 20  # the size of a message such as "Do it.", which means nothing without what it answers
SHORT_REPLY_BYTES = 60  # the size of a message such as "The second one, please.", which may pick from a list
SHORT_MESSAGE_BYTES = 160  # the size of about two sentences; such a message says little without its neighbours
QUESTION_WITHIN = 6  # sentences from the end of a message, in which its questions are looked for
ITEM_NUMBER_WITHIN = 8  # characters at the start of a list's item, in which its number is looked for
SELF_CONTAINED_BYTES = 100  # a judgement: a shorter question, such as "Shall I book it?", seldom names its subject
LONGEST_OFFER_BYTES = 2 * SHORT_MESSAGE_BYTES  # a longer text before a question is a paragraph or code

# The start of "Yes, go ahead.", "Nein, danke." or "はい、お願いします。". The word must end its clause or come before
# a word such as "please", so "No tests yet" is no reply. "OK" is not here, since people say it to mean only "go on".
_YES_OR_NO = re.compile(
    r"""
    \W{0,3} (?:
        (?: yes | yeah | yep | sure | no | nope | ja | nein | nee | nej | oui | non | s[iíì] | sim | não | tak | nie
          | evet | hayır | да | нет | так | ні | ναι | όχι | نعم | لا | כן | לא | हाँ | नहीं | 네 | 예 | 아니요
          | はい | いいえ | うん | 好的? | 是的? | 可以 | 不[要用是]?了?
        ) (?: \s*(?:[^\w\s-]|$) | \ (?:please|thanks|do|go|bitte|danke|merci|por|gracias|grazie)\b )
      | 👍 | 👎
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Such as "Looks good, please carry on." or "继续下一步".
_GO_ON = re.compile(
    r"""
      \b (?: continue | proceed | resume | go\ (?:on|ahead) | carry\ on | keep\ going | next\ (?:step|part|phase)
           | weiter(?:machen)? | contin[uú]a | continuez | sigue | продолжай(?:те)? | дальше ) \b
    | 继续 | 繼續 | 接着 | 下一步 | 続け | 進めて | 계속
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The start of "2. By train", "b) By train", "### Option 2: by train" or "**Option B: by train**".
_OPTION = re.compile(
    r"""
    \W{0,6} (?: [^\W\d]+ \ ?(?=\d) | [^\W\d]+ \ (?=[A-H]) )?   # any marks of layout, and a word such as "Option"
    (?P<name> \d{1,2} | [A-Ha-h] )
    (?: [.)]\**\s | [:：](?!\d) )                             # "10:30" is a time
    """,
    re.VERBOSE,
)
# How a reply names an option: "2, please", "B please" or "option b". An "a" before another word is only an article.
_NAME_OF_AN_OPTION = re.compile(r"\d+|\b[A-Hb-h]\b|\ba(?=\W*$)", re.ASCII)
_NUMBER = re.compile(r"\d+")


def is_yes_or_no(reply: str) -> bool:
    """Whether the reply is a short message that starts with a yes or a no, in one of the common languages."""
    return utf8_bytes(reply) <= SHORT_MESSAGE_BYTES and bool(_YES_OR_NO.match(reply))


def says_to_go_on(reply: str) -> bool:
    """Whether the reply is a short message with a word such as "continue", in one of the common languages."""
    return utf8_bytes(reply) <= SHORT_MESSAGE_BYTES and bool(_GO_ON.search(reply))


def positions_of_closing_questions(answer: Quote) -> list[int]:
    last_positions = range(len(answer.sentences))[-QUESTION_WITHIN:]
    return [position for position in last_positions if is_question(answer.sentences[position])]


def positions_of_offer(answer: Quote) -> list[int]:
    """The answer's first closing question, or else its last sentence, with enough before it to give the subject."""
    questions = positions_of_closing_questions(answer)
    last = questions[0] if questions else len(answer.sentences) - 1
    positions: list[int] = []
    size = 0
    for position in range(last, -1, -1):
        sentence = answer.sentences[position]
        size += utf8_bytes(sentence)
        if not sentence or size > LONGEST_OFFER_BYTES:  # an empty sentence is the unread middle of a long text
            break
        ends_an_earlier_paragraph = sentence.endswith("\n\n")
        if ends_an_earlier_paragraph and len(positions) > 1:  # two sentences or more are enough to give the subject
            break
        positions.insert(0, position)
        if size >= SELF_CONTAINED_BYTES:
            break
    return positions


def options_in(answer: Quote) -> dict[int, str]:
    """For the position of each option, its number or its letter in lower case."""
    options = {}
    starts_line = True
    for position, sentence in enumerate(answer.sentences):
        option = _OPTION.match(sentence) if starts_line else None
        if option:
            options[position] = option["name"].lower()
        starts_line = sentence.endswith("\n")
    return options


def positions_of_picked_options(answer: Quote, reply: str) -> list[int]:
    """The answer's options that a short reply picks by name, as "2, please" picks "2. By train"."""
    if utf8_bytes(reply) > SHORT_REPLY_BYTES:
        return []
    picked = {name.lower() for name in _NAME_OF_AN_OPTION.findall(reply)}
    if not picked:
        return []
    names = _numbers_of_list_items(answer) | options_in(answer)
    return sorted(position for position, name in names.items() if name in picked)


def _numbers_of_list_items(answer: Quote) -> dict[int, str]:
    """For the position of each bullet or row that starts with a number, such as "| 2 | By train |", that number."""
    numbers = {}
    for position in list_item_positions(answer):
        number = _NUMBER.search(answer.sentences[position], 0, ITEM_NUMBER_WITHIN)
        if number:
            numbers[position] = number.group()
    return numbers
