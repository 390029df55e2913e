"""A word is found in its other forms. In each pair, the fact and the question share no word as it is written."""

import pytest

from foldline.compaction.recall.terms import search_terms
from tests.compaction.recall.test_lookups import answer
from tests.compaction.recall.test_recall import asked, recalled
from tests.histories import assistant, big, chat, user

PAIRS = [
    ("Ключи лежат под ковриком.", "У кого ключ?"),
    ("Дачу продали.", "Что с дачей?"),
    ("Книгу отдали Маше.", "Маша заходила?"),
    ("Ёлка стоит на балконе.", "Где елка?"),
    ("أنصحك بفندق الياسمين.", "أين الفندق؟"),
    ("وسيارتك خلف المسجد.", "أين السيارة؟"),
    ("الطبيب مسافر.", "هل اتصلت بطبيبي؟"),
    ("أَحْمَد مسافر.", "أين احمد؟"),
    ("차는 지하 3층에 세웠습니다.", "내 차가 어디 있지?"),
    ("Deine Hausratversicherung läuft bei Nordstern.", "Wo ist meine Versicherung?"),
    ("Reparaturkosten: 720 Euro.", "Wie teuer ist die Reparatur?"),
    ("Alle Bücher liegen bei Gerda.", "Wo ist das Buch?"),
    ("Eine Katze heißt Minka.", "Wo sind meine Katzen?"),
]


@pytest.mark.parametrize(("fact", "question"), PAIRS)
def test_recall_finds_another_form(fact, question):
    assert fact in recalled(asked(fact, question))


@pytest.mark.parametrize(("fact", "question"), PAIRS)
def test_so_does_a_lookup(fact, question):
    assert fact in answer(question, asked(fact, "Go on."))


def test_a_short_stem_does_not_match_every_word_that_starts_with_it():
    assert recalled(asked("Машина стоит во дворе.", "Маша заходила?")) == ""


def test_russian_prepositions_and_question_words_are_not_searched_for():
    assert search_terms("У кого ключ?") == search_terms("ключ")


def test_english_gets_no_german_endings():
    assert search_terms("Where is Mark?") == ['"mark"']


@pytest.mark.parametrize("question", ["At 5pm IST, where is Mark?", "Has Mark got the DER file?"])
def test_an_acronym_does_not_make_a_question_german(question):
    assert recalled(asked("The marker is dry.", question)) == ""


@pytest.mark.parametrize(
    ("fact", "question"),
    [("Transactions are kept for a year.", "Which action?"), ("Background jobs run in the night.", "Which ground?")],
)
def test_a_long_english_word_is_no_compound(fact, question):
    assert recalled(asked(fact, question)) == ""


def test_a_name_returns_in_another_case():
    history = [*chat(3), user(), assistant("Утром Олю увезли в больницу."), *chat(3)]
    assert "в больницу" in recalled([*history, user(f"Я стучусь к Оле. {big(100, 'thought')}")])
