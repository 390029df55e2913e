"""Real coding agents work through `foldline run`. These tests are opt-in: see agents.py."""

import json
import re
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import pytest

from foldline.reports.advice import CLIENT_COMPACTS, FOLDS_DO_NOT_HOLD
from tests.clients import agents
from tests.clients.shapes import RULE
from tests.clients.task import DONE, TASK, page, seal
from tests.dialects.formats import unmarked
from tests.dialects.provider import providing
from tests.dialects.replies import Reply

FOCUS = "the pages' seals"  # only Foldline's requests for a summary hold these words
MEMORY_AGENT = "memory extraction subagent"  # qwen-code shows it the history after a turn
SUMMARY = "## Progress\n- The pages are being read in order, and none has needed a change."


def bash(command):
    return "Bash", {"command": command}


def exec_command(command):
    return "exec_command", {"cmd": command, "login": False, "max_output_tokens": 20_000}


def script(command):
    return "exec", f"text(await tools.exec_command({{cmd: {json.dumps(command)}, login: false}}))"


def described_bash(command):
    return "bash", {"command": command, "description": "Read on"}


def run_shell_command(command):
    """The pause is there because qwen-code loses output that a command ends on."""
    return "run_shell_command", {"command": f"trap 'sleep 0.3' EXIT; {command}"}


@dataclass
class Model:
    """Runs the commands one by one, and then says so. `turns` are the requests of that conversation."""

    shell: object
    commands: list
    turns: list = field(default_factory=list)

    def __call__(self, body):
        if FOCUS in json.dumps(history(body)[-2:]):  # aider's reminder may follow
            return Reply(SUMMARY)
        offers_tools = body.get("tools") or any(item.get("type") == "additional_tools" for item in history(body))
        if (self.shell and not offers_tools) or MEMORY_AGENT in json.dumps(history(body)[0]):
            return Reply("Nothing to add.")
        self.turns.append(body)
        return Reply("Reading on.", *self.shell(self.commands.pop(0))) if self.commands else Reply(DONE)

    @property
    def rewrites(self):
        """How many requests do not extend the one before. aider moves its reminder along, as the last message."""
        prompts = [[turn.get("tools"), turn.get("system"), *unmarked(history(turn))] for turn in self.turns]
        stable = [prompt if self.shell else prompt[:-1] for prompt in prompts]
        return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(stable))


def history(body):
    return body.get("messages") or body["input"]


@pytest.fixture
def provider(tmp_path):
    with providing(window=400_000, binds_thinking=False) as provider:
        yield provider
    (tmp_path / "last-request.json").write_text(json.dumps([seen.body for seen in provider.seen[-1:]]))  # to be read


def folding_at(threshold):
    return ["--context-threshold", str(threshold), "--context-window", "400k", "--context-summary-focus", FOCUS]


def write_pages(agent, pages, tokens):
    for name in ("CLAUDE.md", "AGENTS.md", "QWEN.md"):
        (agent.project / name).write_text(RULE)
    for number in range(1, pages + 1):
        (agent.project / f"page{number}.txt").write_text(page(number, tokens))
    return [f"cat page{number}.txt" for number in range(1, pages + 1)]


def assert_only_foldline_folded(done, provider, model, tokens_read):
    last_lines = done.stderr[done.stderr.rindex("Foldline: ") :]
    print(last_lines)
    folds, largest = re.match(r"Foldline: (\d+) folds .* had ([\d,]+) tokens", last_lines).groups()
    assert DONE in done.stdout
    assert not provider.refusals
    assert int(folds) >= 2
    assert model.rewrites == int(folds)
    assert int(largest.replace(",", "")) > 0.9 * tokens_read  # the agent still sent all that it had read
    assert all(TASK in json.dumps(turn) and RULE in json.dumps(turn) for turn in model.turns)
    assert CLIENT_COMPACTS.problem not in last_lines
    assert FOLDS_DO_NOT_HOLD.problem not in last_lines


subscribed_opus = partial(agents.claude, model="opus", key="CLAUDE_CODE_OAUTH_TOKEN")
qwen_on_responses = partial(agents.qwen, provider="own", wireApi="responses")


# Each threshold lies beyond the size at which that agent compacts when it is left to itself.
@pytest.mark.parametrize(
    ("set_up", "shell", "threshold", "pages", "tokens"),
    [
        pytest.param(agents.claude, bash, 200_000, 60, 6000, id="claude"),
        pytest.param(subscribed_opus, bash, 200_000, 60, 6000, id="claude-subscription"),
        pytest.param(agents.codex, exec_command, 280_000, 60, 8000, id="codex"),
        pytest.param(agents.codex_with_chatgpt, exec_command, 280_000, 60, 8000, id="codex-subscription"),
        pytest.param(partial(agents.codex, model="gpt-6-sol", provider="own"), script, 280_000, 60, 8000, id="script"),
        pytest.param(agents.opencode, described_bash, 40_000, 24, 3000, id="opencode-chat"),
        pytest.param(partial(agents.opencode, sdk="openai"), described_bash, 40_000, 24, 3000, id="opencode-responses"),
        pytest.param(partial(agents.opencode, sdk="anthropic"), described_bash, 40_000, 24, 3000, id="opencode-claude"),
        pytest.param(agents.qwen, run_shell_command, 40_000, 24, 3000, id="qwen"),
        pytest.param(qwen_on_responses, run_shell_command, 40_000, 24, 3000, id="qwen-responses"),
    ],
)
def test_foldline_folds_and_the_agent_does_not(provider, tmp_path, set_up, shell, threshold, pages, tokens):
    agent = set_up(tmp_path, provider.url)
    provider.script = model = Model(shell, write_pages(agent, pages, tokens))
    configured = {name: (tmp_path / name).read_bytes() for name in agent.files}
    assert_only_foldline_folded(agent.run(folding_at(threshold), TASK), provider, model, pages * tokens)
    assert configured == {name: (tmp_path / name).read_bytes() for name in agent.files}
    assert str(agent.project) in json.dumps(model.turns[-1])  # the model still knows where it works


@pytest.mark.parametrize("name", ["openai/gpt-4o", "sonnet"])
def test_foldline_folds_and_aider_does_not(provider, tmp_path, name):
    agent = agents.aider(tmp_path, provider.url, name)
    provider.script = model = Model(None, [])
    typed = [TASK, *(f"/run {command}\nWhat does that page say?" for command in write_pages(agent, 20, 2000))]
    done = agent.run(folding_at(20_000), "--read", "AGENTS.md", typed="\n".join(typed) + "\n")
    assert_only_foldline_folded(done, provider, model, 40_000)


@pytest.mark.parametrize(
    ("set_up", "shell", "tool"),
    [
        pytest.param(agents.claude, bash, "Workflow", id="claude"),
        pytest.param(agents.opencode, described_bash, "todowrite", id="opencode"),
    ],
)
def test_a_shortened_tool_comes_back_by_a_look_up(provider, tmp_path, set_up, shell, tool):
    provider.script = model = Model(shell, [f"echo 'foldline recall: {tool}'"])
    set_up(tmp_path, provider.url).run(["--context-fold-tools", "always", "--context-window", "400k"], TASK)
    before, after = (len(json.dumps(turn["tools"])) for turn in model.turns)
    assert after > before
    assert f"ready to call: {tool}]" in json.dumps(history(model.turns[-1]))
    assert not provider.refusals


def test_by_default_a_fold_comes_when_it_pays(provider, tmp_path):
    agent = agents.claude(tmp_path, provider.url)
    provider.script = model = Model(bash, write_pages(agent, 30, 3000))
    assert_only_foldline_folded(agent.run(["--context-summary-focus", FOCUS], TASK), provider, model, 90_000)


@pytest.mark.parametrize(
    ("set_up", "shell", "resume"),
    [
        pytest.param(agents.claude, bash, ["--continue"], id="claude"),
        pytest.param(agents.codex, exec_command, ["resume", "--last"], id="codex"),
        pytest.param(agents.opencode, described_bash, ["--continue"], id="opencode"),
    ],
)
def test_a_resumed_run_keeps_its_fold(provider, tmp_path, set_up, shell, resume):
    """Not qwen-code's: it resumes without the date that it had put into the first message, so the history differs."""
    agent = set_up(tmp_path, provider.url)
    provider.script = model = Model(shell, write_pages(agent, 14, 3000))
    agent.run(folding_at(40_000), TASK)
    folds = model.rewrites
    assert "Foldline: 0 folds " in agent.run(folding_at(40_000), *resume, "Is that all?").stderr
    assert model.rewrites == folds > 0


@pytest.mark.parametrize(
    ("set_up", "shell", "resume"),
    [
        pytest.param(agents.claude, bash, ["--continue"], id="claude"),
        pytest.param(agents.codex, exec_command, ["resume", "--last"], id="codex"),
        pytest.param(partial(agents.codex, model="gpt-6-sol"), script, ["resume", "--last"], id="script"),
        pytest.param(agents.opencode, described_bash, ["--continue"], id="opencode"),
        pytest.param(agents.qwen, run_shell_command, ["--continue"], id="qwen"),
    ],
)
def test_the_note_tells_of_an_earlier_request_and_its_error(provider, tmp_path, set_up, shell, resume):
    agent = set_up(tmp_path, provider.url)
    commands = write_pages(agent, 24, 3000)
    provider.script = model = Model(shell, ["ls page1.txt lost.txt"])
    agent.run(folding_at(40_000), TASK)
    model.commands = commands
    agent.run(folding_at(40_000), *resume, "Go on with the others.")
    prompt = json.dumps(model.turns[-1])
    note = prompt[prompt.index("<past_turns>") : prompt.index("</past_turns>")]
    assert [TASK in said for said in re.findall(r"\[#\d+ user\] (.*?)\\n", note)] == [True]
    assert "'lost.txt': No such file or directory" in note
    assert not re.search("chunk_id|PGID|Directory: ", note)
    assert str(agent.project) in prompt


@pytest.mark.parametrize(
    ("set_up", "shell"),
    [
        pytest.param(agents.claude, bash, id="claude"),
        pytest.param(agents.codex, exec_command, id="codex"),
        pytest.param(partial(agents.codex, model="gpt-6-sol"), script, id="script"),
        pytest.param(agents.opencode, described_bash, id="opencode"),
        pytest.param(agents.qwen, run_shell_command, id="qwen"),
    ],
)
def test_a_look_up_brings_a_folded_passage_back(provider, tmp_path, set_up, shell):
    agent = set_up(tmp_path, provider.url)
    commands = [*write_pages(agent, 13, 3000), "echo 'foldline recall: seal of page 2'", "echo on"]
    provider.script = model = Model(shell, commands)
    done = agent.run(folding_at(40_000), TASK)
    before, answered, later = (json.dumps(turn) for turn in model.turns[-3:])
    assert "foldline recall:" in before  # the note offers it
    assert [f"page 2 is {seal(2)}" in turn for turn in (before, answered, later)] == [False, True, True]
    assert f"Foldline: {model.rewrites} fold" in done.stderr
    assert not provider.refusals
