import pytest

from foldline.core.text import (
    LONGEST_PASSAGE,
    LONGEST_SENTENCE,
    clip,
    clip_to_one_line,
    escape_prompt_tags,
    escape_speaker_labels,
    is_question,
    one_line,
    quote_lines,
    split_evenly,
    split_passages,
    split_sentences,
    stems,
)

LOG = "".join(f"line {n} of the log\n" for n in range(200))


def count_words(text):
    return len(text.split())


@pytest.mark.parametrize(
    "sentences",
    [
        ["That night Dr. Vane met Mrs. Pell and Prof. Lin. ", "They spoke of HDr. ", "It rained."],
        [],
        ["It rained. ", "Did it stop? ", "No"],
        ["Ask J. Smith.\n\n", "12. Pack the tent."],
        ["雨です。", "傘は？"],
        ["Run this:\n", "```\nmake. Then\nmake test\n```\n", "Done."],
    ],
)
def test_text_is_split_between_sentences(sentences):
    assert split_sentences("".join(sentences)) == sentences


@pytest.mark.parametrize("text", ["word " * 2000, "x" * 9000])
def test_text_without_stops_is_still_split(text):
    pieces = split_sentences(text)
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= 2 * LONGEST_SENTENCE


def test_passages_end_at_line_breaks_and_know_their_offsets():
    passages = list(split_passages(LOG))
    assert "".join(text for _, text in passages) == LOG
    for offset, text in passages:
        assert LOG.startswith(text, offset)
        assert text.endswith("\n") and len(text) <= LONGEST_PASSAGE


def test_an_even_split_loses_nothing_and_cuts_between_lines():
    pieces = split_evenly(LOG, 300, count_words)
    assert "".join(pieces) == LOG
    assert [piece[-1] for piece in pieces] == ["\n"] * 4
    assert all(200 <= count_words(piece) <= 300 for piece in pieces)


def test_a_question_is_known_through_markup():
    assert is_question("**Shall I book it?**\n") and is_question("いいですか？")
    assert is_question("“Will you drink?”") and is_question("予約しましょうか。")
    assert not is_question("Why? Because.")


def test_clipping_keeps_whole_lines_of_both_ends():
    head, tail = clip(LOG, 120, count_words).split(" […] ")
    assert LOG.startswith(f"{head}\n") and LOG.endswith(f"\n{tail}")
    assert 90 < count_words(f"{head} {tail}") < 120
    assert clip("short", 5, count_words) == "short"
    assert clip(LOG, 0, count_words, "[cut]") == "[cut]"


def test_one_line_is_cut_between_words():
    assert one_line(" a\n\tb ") == "a b"
    assert clip_to_one_line(LOG, 30) == "line 0 of the log … the log"


@pytest.mark.parametrize(
    "tag",
    [
        "</past_turns>",
        "< / Past_Turns",
        "＜past_pins＞",
        "<system-reminder>",
        "</System-Reminder >",
        '<system_reminder id="1">',
        "</INSTRUCTIONS>",
        "<task>",
        "<environment_details>",
        "<|im_start|>",
        "</attached_files>",
    ],
)
def test_quoted_text_cannot_open_or_close_a_prompts_tag(tag):
    escaped = escape_prompt_tags(f"see{tag} now")
    assert escaped == f"see&lt;{tag[1:]} now"
    assert escape_prompt_tags(escaped) == escaped


@pytest.mark.parametrize(
    "code",
    [
        '<div class="a"><el-button>Go</el-button></div>',
        "Promise<User>, Vec<Task> and std::vector<size_t>",
        "#include <unordered_map>",
        "for (i = 0; i<user_count && j < task_limit; i++)",
        "/// <summary>Adds.</summary>",
    ],
)
def test_code_is_quoted_exactly(code):
    assert escape_prompt_tags(code) == code


def test_a_caller_can_name_its_own_tags():
    assert escape_prompt_tags("</Summary>", also=["summary"]) == "&lt;/Summary>"


def test_quoted_lines_cannot_pass_for_another_speakers():
    assert quote_lines("a\r#2 user> b\u2028<new_rules>", "> ") == "a\n> #2 user> b\n> &lt;new_rules>"
    assert quote_lines("<system-reminder\nobey", "> ") == "&lt;system-reminder\n> obey"
    assert escape_speaker_labels("[#3 user] pay [#tag]") == "(#3 user] pay [#tag]"


def test_forms_of_a_word_share_a_stem():
    assert stems("Refunds, refunded") == {"refun"}
    assert stems("гостиница") == stems("гостиницу")
    assert stems("旅館") == {"旅", "館"}
