"""The demo's conversation: a scripted coding agent fixes seven bugs. It is the same on every run."""

import json
import random
import re

from foldline.cli.demo.project import BUGS, Bug, files_of
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings import Recording

SYSTEM = (
    "You are a coding agent in the repository of a billing service. Read code before you change it, keep each change "
    "small, add a test for each fix, and say what you decided and why."
)
TOOLS = {
    "read_file": ("path",),
    "write_file": ("path", "content"),
    "edit_file": ("path", "old_string", "new_string"),
    "bash": ("command",),
}


def story() -> Recording:
    agent = _ScriptedAgent()
    for bug in BUGS:
        agent.fix(bug)
    tools = []
    for name, parameters in TOOLS.items():
        properties = {parameter: {"type": "string"} for parameter in parameters}
        tools.append({"name": name, "parameters": {"type": "object", "properties": properties}})
    return Recording("demo", agent.messages, {"tools": [{"type": "function", "function": tool} for tool in tools]})


def summary_of(prompt: str) -> str:
    """What a model might say of the story so far."""
    asked = [bug for bug in BUGS if bug.request in prompt]
    if not asked:
        return "## Intent\n- The stand-in model cannot summarise a conversation that is not its script."
    *done, live = asked
    sections = {
        "Intent": ["Fix the billing service's bugs one by one, each with a test. (Scripted by the stand-in model.)"],
        "File modifications": [f"{bug.path}: fixed {bug.function}." for bug in done],
        "Decisions": [bug.decision for bug in done],
        "Next steps": [f"Finish {live.function} in {live.path}, then run the tests."],
    }
    return "\n\n".join(f"## {name}\n- " + "\n- ".join(lines or ["None yet."]) for name, lines in sections.items())


class _ScriptedAgent:
    def __init__(self) -> None:
        self.messages: list[Json] = [{"role": "system", "content": SYSTEM}]
        self._files: dict[str, str] = {}
        self._chance = random.Random(7)

    def fix(self, bug: Bug) -> None:
        files = files_of(bug, self._chance)
        self._files |= files
        module, routes, tests = files
        regression = f"tests/test_{bug.function}.py"
        self.messages.append({"role": "user", "content": bug.request})
        self._grep(f"I'll start with where {bug.noun}s are handled.", f"def .*{bug.noun}")
        self._read("", module)
        self._read(f"`{bug.function}` looks suspect. Let me see what the API exposes.", routes)
        self._read("Now what the tests already cover.", tests)
        self._write(f"Nothing covers `{bug.function}`, so I'll add a test for it.", regression, _regression_test(bug))
        self._edit("Now the fix.", module, bug.wrong, bug.attempt)
        self._test("", [tests, regression], failing=bug)
        self._read("My change misses a case. I'll read the module again.", module)
        self._edit(bug.decision, module, bug.attempt, bug.right)
        self._test("", [tests, regression])
        self._call("", "bash", "All checks passed!", f"ruff check {module} {regression}")
        self._test_all("Those pass. The whole suite, to be sure.")
        report = f"Fixed `{bug.function}` in {module}, with a test in {regression}. {bug.decision}"
        self.messages.append({"role": "assistant", "content": report})

    def _call(self, saying: str, tool: str, result: str, *values: str) -> None:
        id = f"call_{len(self.messages)}"
        function = {"name": tool, "arguments": json.dumps(dict(zip(TOOLS[tool], values, strict=True)))}
        calls = [{"id": id, "type": "function", "function": function}]
        self.messages.append({"role": "assistant", "content": saying or None, "tool_calls": calls})
        self.messages.append({"role": "tool", "tool_call_id": id, "content": result})

    def _read(self, saying: str, path: str) -> None:
        lines = (f"{n:>4}\t{line}" for n, line in enumerate(self._files[path].splitlines(), 1))
        self._call(saying, "read_file", "\n".join(lines), path)

    def _write(self, saying: str, path: str, content: str) -> None:
        self._files[path] = content
        self._call(saying, "write_file", f"Created {path}.", path, content)

    def _edit(self, saying: str, path: str, old: str, new: str) -> None:
        self._files[path] = self._files[path].replace(old, new)
        self._call(saying, "edit_file", f"Edited {path}: 1 replacement.", path, old, new)

    def _grep(self, saying: str, pattern: str) -> None:
        lines = ((path, *numbered) for path, text in self._files.items() for numbered in enumerate(text.split("\n"), 1))
        found = (f"{path}:{n}:{line}" for path, n, line in lines if re.search(pattern, line))
        self._call(saying, "bash", "\n".join(found), f"grep -rn '{pattern}' billing tests")

    def _test_all(self, saying: str) -> None:
        counts = {path: text.count("def test_") for path, text in self._files.items() if path.startswith("tests/")}
        lines = [*(f"{path} {'.' * count}" for path, count in counts.items()), f"{sum(counts.values())} passed"]
        self._call(saying, "bash", "\n".join([*lines, "Exit code: 0"]), "pytest")

    def _test(self, saying: str, paths: list[str], failing: Bug | None = None) -> None:
        tests = [f"{path}::{name}" for path in paths for name in re.findall(r"def (test_\w+)", self._files[path])]
        lines = [f"collected {len(tests)} items", "", *(f"{test} PASSED" for test in tests)]
        outcome = f"{len(tests)} passed"
        if failing:
            lines[-1] = f"{tests[-1]} FAILED"
            lines += ["", f">       return {failing.attempt}", f"E       {failing.error}", ""]
            outcome = f"1 failed, {len(tests) - 1} passed"
        lines.append(f"======== {outcome} in {len(tests) * self._chance.uniform(0.02, 0.04):.2f}s ========")
        lines.append(f"Exit code: {int(failing is not None)}")
        self._call(saying, "bash", "\n".join(lines), " ".join(["pytest -v", *paths]))


def _regression_test(bug: Bug) -> str:
    return (
        f"from billing.{bug.noun}s import {bug.function}\n\n\n"
        f"def test_{bug.function}_on_reported_cases(reported_cases):\n"
        f'    for {bug.noun}, expected in reported_cases("{bug.function}"):\n'
        f"        assert {bug.function}({bug.noun}) == expected\n"
    )
