import pytest

from foldline.compaction import note
from tests.compaction.note.notes import did, section, written
from tests.histories import assistant, big, system, tool_loop, user

STEPS = [f"{n}. Move the {thing} to the new depot." for n, thing in enumerate(("fares", "crews", "boats", "maps"), 1)]
TEXT = "\n".join(STEPS)


@pytest.mark.parametrize("sections", [note.PINS_AND_INSTRUCTIONS, note.FULL])
@pytest.mark.parametrize(
    "step",
    [
        did("skill", TEXT, name="moving"),
        did("ExitPlanMode", "The user approved the plan.", plan=TEXT),
        did("handbook", TEXT, page=4),
    ],
    ids=["skill", "plan", "protected"],
)
def test_what_is_in_force_stays_whole(step, sections):
    text = written([user("Move."), *step, *tool_loop(70)], sections, tokens=600, protected_tools=["handbook"])
    assert TEXT in section(text, "instructions")


def test_a_plan_that_was_refused_is_not_in_force():
    text = written([user("Move."), *did("ExitPlanMode", "The user rejected the plan.", plan=TEXT)])
    assert section(text, "instructions") == ""


def test_a_skill_that_is_too_long_keeps_its_steps():
    skill = "\n\n".join(f"## Step\n{step}\n{big(600, 'aside')}" for step in STEPS)
    text = section(written([user("Move."), *did("skill", skill, name="moving")], tokens=800), "instructions")
    assert all(step in text for step in STEPS) and "[…]" in text


def test_a_repeated_reminder_is_quoted_once_as_an_instruction():
    history = [user(), *(m for _ in range(5) for m in (*tool_loop(1, 10), system("Answer in French.")))]
    text = written(history, note.PINS_AND_INSTRUCTIONS)
    assert text.count("Answer in French.") == 1 and "Answer in French." in section(text, "instructions")


def test_reminders_that_all_differ_cannot_fill_the_window():
    history = [user(), *(m for n in range(2000) for m in (assistant(), system(f"It is minute {n}."), user()))]
    text = written(history, tokens=2000, ceiling=100_000)
    assert "minute 1999." in text and text.count("minute") < 200


def test_an_older_version_of_an_instruction_gives_only_what_the_newer_lacks():
    history = [user(), assistant(), system(f"{big(300)}\nUse tabs."), user(), system(f"{big(300)}\nBe brief.")]
    text = section(written(history), "instructions")
    assert text.count("row 7 ") == 1 and text.index("Use tabs.") < text.index("Be brief.")


def test_a_long_skill_takes_no_room_from_the_history():
    chat = [m for n in range(30) for m in (user(f"And part {n}?"), assistant(big(200, f"part{n}")))]
    short, long = (
        written([user("Move."), *did("skill", text, name="moving"), *chat], tokens=3000, ceiling=9000)
        for text in (TEXT, big(1200, "rule"))
    )
    assert section(long, "dialogue") == section(short, "dialogue") != ""


OTHER_TASKS = [
    "Write release notes covering January.",
    "Upgrade every Python dependency, please.",
    "Explain why sorting takes minutes.",
    "Translate these error messages into Spanish.",
    "Remove unused imports everywhere.",
    "Draw some diagram showing layers.",
]
FOR_ONE_TASK = [did("skill", TEXT, name="moving"), did("ExitPlanMode", "The user approved the plan.", plan=TEXT)]


def after(step, requests):
    later = [m for request in requests for m in (assistant(), user(request), *tool_loop(1, 10))]
    return written([user("Move."), *step, *later], request="Go on.")


@pytest.mark.parametrize("step", FOR_ONE_TASK, ids=["skill", "plan"])
def test_a_plan_or_skill_is_no_longer_in_force_once_its_task_has_ended(step):
    in_force = section(after(step, OTHER_TASKS), "instructions")
    assert STEPS[0] not in in_force and "for an earlier task" in in_force


def test_a_plan_whose_task_has_ended_is_history():
    assert f"[#2 assistant, a plan for an earlier task] {TEXT}" in section(
        after(FOR_ONE_TASK[1], OTHER_TASKS), "dialogue"
    )


@pytest.mark.parametrize("step", FOR_ONE_TASK, ids=["skill", "plan"])
@pytest.mark.parametrize(
    "requests",
    [
        OTHER_TASKS[:2],
        ["Go on.", "Next step.", "Continue.", "Yes.", "Keep going.", "OK, good."],
        [
            "Looks good, please carry on with the next part.",
            "That makes sense, keep going until everything passes.",
            "Sorry, my laptop crashed, continue where you stopped.",
            "Yes, that sounds right, thanks very much.",
        ],
        ["继续下一步", "好的，没问题", "可以，就这么做", "看起来不错，接着做"],
        [f"Now move the {thing} to the depot." for thing in ("fares", "crews", "boats", "maps")] * 2,
        [f"Periodic check number {n}: anything urgent?" for n in range(20)],
        [*OTHER_TASKS, "Back to the plan, with that skill."],
    ],
    ids=["asides", "nudges", "long nudges", "Chinese nudges", "its own steps", "a timer", "taken up again"],
)
def test_a_plan_or_skill_stays_in_force_while_its_task_may_go_on(step, requests):
    assert TEXT in section(after(step, requests), "instructions")


@pytest.mark.parametrize(
    ("later", "in_force"), [("{}を教えてください。", False), ("{}のスライドにしてください。", True)]
)
def test_the_end_of_a_task_is_told_in_japanese_too(later, in_force):
    rules = "スライドの規則を教えます。必ず横長にしてください。" * 6
    history = [user("報告を作ってください。"), *did("load_skill", rules, name="pptx"), assistant()]
    for subject in ("消費税", "新幹線", "電話番号", "天気予報", "営業時間"):
        history += [user(later.format(subject)), assistant()]
    assert ("横長" in section(written(history), "instructions")) == in_force
