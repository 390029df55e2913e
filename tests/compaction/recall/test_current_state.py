"""Recall brings how things stand now, and both sides of an exchange."""

import random

import pytest

from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from tests.compaction.recall.test_lookups import answer
from tests.compaction.recall.test_recall import recalled
from tests.histories import assistant, big, chat, user

SMALL = Budget(limit=7680, threshold=6144, target=2304)
SCENERY = "Rain swept the deck, and the gulls wheeled over the grey water while the crew hauled on the lines. "
DEATH = "He did not rise again, and at dusk they buried him on the beach."


def voyage(scenes):
    """Orlo is well in so many short scenes. The one in which he dies is long, and names him only ahead of that."""
    history = []
    for n in range(scenes):
        history += [user(), assistant(f"Captain Orlo stands at the wheel on day {n}, and asks for the chart.")]
    last_scene = f"{SCENERY * 5}The mast came down on Orlo.\n{DEATH} {SCENERY * 3}"
    return [*history, user(), assistant(last_scene), *chat(8)]


@pytest.mark.parametrize("scenes", [5, 80])
@pytest.mark.parametrize(
    "message",
    [
        "Where is Captain Orlo?",
        "Orlo, are you there?",
        "I climb out of the hold with the lantern in one hand and my boots in the other, shake the water from my coat, "
        "and go looking for Orlo, because somebody has to be told that the biscuits are ruined and the pump is broken.",
    ],
)
def test_a_name_brings_its_latest_mention_and_what_follows_that(scenes, message):
    assert DEATH in recalled([*voyage(scenes), user(message)], budget=SMALL, tokens=400)


def test_so_does_a_lookup():
    assert DEATH in answer("Captain Orlo", [*voyage(80), user()], most=500)


def test_a_subject_without_a_capital_brings_its_latest_mention_too():
    praise = [m for n in range(12) for m in (user(f"The kiln works well, firing {n}."), assistant("Good."))]
    history = [*chat(60), *praise, user(f"{SCENERY * 4}Then the kiln cracked."), assistant(), *chat(8)]
    assert "the kiln cracked" in recalled([*history, user("how is the kiln?")], budget=SMALL, tokens=300)


def test_a_long_message_gets_nothing_for_a_name_that_the_prompt_still_holds_or_for_a_word_that_opens_a_sentence():
    folded = [*voyage(5), user(), assistant("Slowly the fog lifted."), *chat(2)]
    shown = [user(), assistant("They drank to Orlo.")]
    message = user(f"Slowly I think of Orlo. {big(100, 'thought')}")
    assert recalled([*folded, *shown, message], Checkpoint(start=len(folded)), SMALL) == ""


def test_returning_names_stop_once_recall_has_taken_much_room():
    history = [*voyage(5), user(f"I think of Orlo. {big(100, 'thought')}")]
    folded = Checkpoint(start=len(history) - 3)
    assert DEATH in recalled(history, folded, SMALL)
    assert recalled(history, Checkpoint(start=folded.start, inserted={folded.start: big(1000)}), SMALL) == ""


def translated_chapter(place):
    """A long text and its translation, which share no word. Sentence number `place` holds a name."""
    pick = random.Random(place)
    source = ["".join(pick.choices("山水风云花草天地日月江河", k=pick.randint(12, 28))) + "。" for _ in range(90)]
    english = [f"The hills lay {'very ' * (len(sentence) // 2)}still in the sun. " for sentence in source]
    source[place], english[place] = "那位姑娘名叫林婉儿。", "The girl was called Willow Lin. "
    return [user("Translate:\n" + "".join(source)), assistant("".join(english))]


@pytest.mark.parametrize("place", [3, 30, 55, 88])
@pytest.mark.parametrize("question", ["How did you translate 林婉儿?", "What was Willow in the original?"])
def test_a_sentence_of_a_long_text_comes_with_the_same_place_in_its_translation(place, question):
    text = recalled([*chat(10), *translated_chapter(place), *chat(10), user(question)], budget=SMALL, tokens=2000)
    assert "林婉儿" in text
    assert "Willow Lin" in text


def test_a_name_in_the_middle_of_a_text_to_translate_brings_its_earlier_rendering():
    nouns = [
        f"{first}{last}" for first in ("Berg", "See", "Dorf", "Wald", "Feld") for last in ("weg", "haus", "tor", "rand")
    ]
    plain = "".join(f"Sie gingen am {noun} vorbei und schwiegen lange. " for noun in nouns * 2)
    english = "They went past it, and were silent for a long time. " * 40
    first = [user(f"{plain}Dort lag der Eulenstein. {plain}"), assistant(f"{english}There lay Owl Crag. {english}")]
    later = [user(plain), assistant(english)] * 3
    history = [*first, *later, *chat(10), user(f"{plain}Am Eulenstein war es still. {plain}")]
    assert "Owl Crag" in recalled(history, budget=SMALL, tokens=2000)


JAPANESE_TALK = [
    "この前の会議はどうだったのか、もう一度まとめてみました。",
    "あの店の名前はたしか田中屋だったと思います。",
    "前に話していた本はもう読みましたか。",
    "週末に泊まりに来る友人のために部屋を片づけておいた。",
    "それについては、また今度ゆっくり話しましょう。",
]


@pytest.mark.parametrize(
    "question",
    [
        "旅館は？",
        "この前話していた旅館の名前はなんだったかな？",
        "そういえば、前に話していたあの旅館について、もう一度くわしく教えてもらえるとうれしいのですが。",
    ],
)
def test_japanese_grammar_does_not_outweigh_the_one_noun(question):
    talk = [m for n in range(40) for m in (user(f"{n}日目。{JAPANESE_TALK[n % 5]}"), assistant(f"{n}件目、了解。"))]
    history = [
        *talk[:20],
        user("箱根では月見荘という旅館を予約した。"),
        assistant("了解。"),
        *talk[20:],
        user(question),
    ]
    assert "月見荘" in recalled(history, budget=SMALL, tokens=200)


def test_a_name_in_hiragana_is_still_found():
    assert "さくら" in recalled(
        [*chat(20), user("うちのねこはさくらです。"), assistant(), *chat(3), user("さくらは？")]
    )


LEASE = (
    ["Where do I send the signed lease?", "Send the lease to the Harwood agency, at 14 Alder Road, Leeds."],
    ["The envelope came back!", "Harwood moved in May, to 9 Quarry Lane."],
)
TENT = (
    ["How much is the Kestrel tent?", "The Kestrel tent costs £240, including the footprint."],
    ["Is that price for the tent still right?", "No, it is £275 now."],
)
SISTER = (["My sister Ottilie lives in Porto.", "Noted."], ["Ottilie has left for Tromsø.", "Noted."])
BUDGETING = "I am doing my budget for the summer, and want to get it right this time."
RENOVATION = (["出来了吗？", "装修的报价是八万六千元。"], ["师傅来电话了。", "因为瓷砖涨价，装修改成了九万二。"])


@pytest.mark.parametrize(
    ("exchanges", "question", "stale", "current"),
    [
        (LEASE, "What is the address for the lease?", "Alder Road", "Quarry Lane"),
        (TENT, "How much does the Kestrel cost?", "£240", "£275"),
        (SISTER, "Where does my sister live?", "Porto", "Tromsø"),
        # These are too long to earn more than a passage or two, and have no name whose latest mention is the news.
        (TENT, f"{BUDGETING} What does the Kestrel tent cost?", "£240", "£275"),
        (
            RENOVATION,
            "我明天要去银行取钱，然后顺便把尾款结了。你帮我看一下，装修的报价一共是多少。",
            "八万六",
            "九万二",
        ),
    ],
)
def test_a_match_comes_with_a_correction_that_shares_only_its_subject(exchanges, question, stale, current):
    history = chat(10)
    for request, reply in exchanges:
        history += [user(request), assistant(f"{reply} {SCENERY * 4}"), *chat(10)]
    text = recalled([*history, user(question)], budget=SMALL)
    assert text.index(stale) < text.index(current)


def test_a_mention_in_passing_that_the_prompt_holds_does_not_hide_the_correction():
    folded = chat(10)
    for request, reply in LEASE:
        folded += [user(request), assistant(reply), *chat(10)]
    history = [*folded, user("Harwood was slow to reply."), assistant(), user("What is the address for the lease?")]
    assert "Quarry Lane" in recalled(history, Checkpoint(start=len(folded)), SMALL)


def test_names_that_the_prompt_holds_do_not_crowd_out_one_that_it_has_lost():
    folded = voyage(5)
    shown = [user(), assistant("You meet Abel, Berit and Corin.")]
    message = user(f"I ask Abel, Berit and Corin about Orlo. {big(100, 'thought')}")
    assert DEATH in recalled([*folded, *shown, message], Checkpoint(start=len(folded)), SMALL)
