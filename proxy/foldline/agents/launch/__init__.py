"""How to start each agent behind Foldline, for `foldline run`.

A launcher reads an agent's flags, variables and files to find the provider that the agent would use, and returns the
command that reaches that provider through Foldline. It writes only to the run's scratch folder. Where it cannot tell
the provider it raises `InputError`, because a guess could send the user's key to the wrong one.
"""

from collections.abc import Callable
from pathlib import PurePath

from foldline.agents.launch import aider, any_command, claude_code, codex, opencode, qwen_code
from foldline.agents.launch.invocation import Changes, Invocation

Launcher = Callable[[Invocation], Changes]

LAUNCHERS: dict[str, Launcher] = {
    "claude": claude_code.launch,
    "codex": codex.launch,
    "opencode": opencode.launch,
    "qwen": qwen_code.launch,
    "aider": aider.launch,
}


def launcher_of(program: str) -> Launcher:
    return LAUNCHERS.get(PurePath(program).stem, any_command.launch)
