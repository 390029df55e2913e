import pytest

from foldline.core.usage import Usage
from tests.evaluation.logs import START, ClaudeCodeLog, found_in, lines, outline, read, text, use


@pytest.fixture
def log():
    log = ClaudeCodeLog()
    log.user("Tidy up.")
    return log


def test_a_streamed_answer_is_one_message_and_is_billed_once(tmp_path, log):
    log.seconds = 7
    log.answer({"type": "thinking", "thinking": "Hm."}, text("Reading."), use("a"), prompt=900, cached=600, hour=True)
    log.result("a", [text("A")])
    [recording] = read(tmp_path, str(log))
    assert outline(recording) == ["user: Tidy up.", "assistant: Reading. Read", "tool: A"]
    turn = recording.logged[1]
    assert (recording.turns(), turn.time, turn.usage) == ([1], START + 7, Usage(900, 30, 600, 300, 300))
    assert (recording.model, recording.client.cache_seconds) == ("claude-sonnet-4-5", 3600)


def test_counts_that_were_saved_with_a_point_are_read(tmp_path, log):
    log.answer(text("Done."), prompt=900.0, cached=600.0)
    [recording] = read(tmp_path, str(log))
    assert recording.logged[1].usage == Usage(900, 10, 600, 300)


def test_parallel_calls_and_results_beside_the_branch_are_kept(tmp_path, log):
    second = log.answer(use("a"), use("b", "Grep"), use("c", "Bash"))
    log.result("b", "B", parentUuid=second)
    log.result("a", "A", parentUuid=log.rows[1]["uuid"])
    log.row("progress")
    log.answer(text("Done."))
    [recording] = read(tmp_path, str(log))
    assert outline(recording)[1:] == [
        "assistant: Read Grep Bash",
        *("tool: A", "tool: B", "tool: (no result)"),
        "assistant: Done.",
    ]


def test_a_rewind_leaves_the_abandoned_branch_out(tmp_path, log):
    fork = log.answer(text("Ready."))
    log.user("First try.")
    log.answer(text("No good."))
    log.user("Second try.", parentUuid=fork)
    log.answer(text("Better."))
    [recording] = read(tmp_path, str(log))
    assert outline(recording)[2:] == ["user: Second try.", "assistant: Better."]


@pytest.mark.parametrize("logical_parent", ["s-1", "missing", "s-4", None])
def test_the_history_goes_on_whole_across_its_own_compaction(tmp_path, log, logical_parent):
    log.answer(text("One."))
    log.compact("So far: one.")
    log.rows[2]["logicalParentUuid"] = logical_parent
    log.user("Go on.")
    log.answer(text("Two."))
    [recording] = read(tmp_path, str(log))
    assert outline(recording) == ["user: Tidy up.", "assistant: One.", "user: Go on.", "assistant: Two."]
    assert [turn.summary for turn in recording.logged.values()] == [None, "So far: one."]


def test_a_log_that_starts_with_a_summary_keeps_it(tmp_path):
    log = ClaudeCodeLog()
    log.row("system", subtype="compact_boundary", logicalParentUuid="in another file")
    log.user("So far: one.", isCompactSummary=True)
    log.answer(text("Two."))
    assert outline(read(tmp_path, str(log))[0]) == ["user: So far: one.", "assistant: Two."]


def test_sub_agents_in_the_same_file_are_conversations_of_their_own(tmp_path, log):
    log.answer(use("t", "Task"))
    agents = [ClaudeCodeLog(name, isSidechain=True) for name in "xy"]
    for agent in agents:
        agent.user("Search.")
        agent.answer(text(f"Found {agent.rows[0]['uuid']}."))
    log.result("t", "Both found it.")
    log.answer(text("Done."))
    mixed = [row for pair in zip(*(agent.rows for agent in agents), strict=True) for row in pair]
    main, *others = read(tmp_path, lines([*log.rows[:2], *mixed, *log.rows[2:]]))
    assert outline(main)[2:] == ["tool: Both found it.", "assistant: Done."]
    assert [outline(other)[1] for other in others] == ["assistant: Found x-0.", "assistant: Found y-0."]


def test_only_what_the_model_was_sent_is_read(tmp_path, log):
    log.answer(text("API Error: overloaded"), model="<synthetic>")
    log.row("system", subtype="turn_duration", content="12 s")
    log.user("The skill's body.", isMeta=True)
    log.answer(use("a"))
    log.result("a", "A")
    log.row("attachment", attachment={"type": "date"}, rendered=[{"content": "<system-reminder>Noon."}])
    log.row("attachment", attachment={"type": "hook_success", "stdout": "ok"})
    log.row("attachment", attachment={"type": "queued_command", "prompt": "Keep the tests."})
    log.answer(text("Done."))
    [recording] = read(tmp_path, lines([*log.rows, *log.rows[:4]]))
    assert outline(recording)[1:] == [
        "user: The skill's body.",
        "assistant: Read",
        "tool: A\n\n<system-reminder>Noon.",
        "user: Keep the tests.",
        "assistant: Done.",
    ]


@pytest.mark.parametrize("cut", [b'{"type":"user","message":{"content":"caf\xc3', b'{"type":"us\n', b"\0\0\0\n"])
def test_a_line_that_was_cut_short_costs_only_that_line(tmp_path, log, cut):
    log.answer(text("One."))
    log.user("More.")
    log.answer(text("Two."))
    at = 2 if cut.endswith(b"\n") else 4
    (tmp_path / "s.jsonl").write_bytes(lines(log.rows[:at]).encode() + cut + lines(log.rows[at:]).encode())
    [recording], [problem] = found_in(tmp_path)
    assert len(recording.messages) == 4
    assert not problem.unread and f"s.jsonl:{at + 1}:" in problem.text
