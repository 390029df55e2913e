"""How to start each agent behind Foldline. To add an agent, write its `launch` and list it in `LAUNCHERS`.

A launcher reads an agent's flags, variables and files to find the provider that the agent would use, and returns the
command that reaches that provider through Foldline. It writes only to the run's scratch folder. Where it cannot tell
the provider it raises `InputError`, because a guess could send the user's key to the wrong one.
"""

from foldline.cli.run.launchers import aider, claude_code, codex, opencode, qwen_code
from foldline.cli.run.launchers.invocation import Launcher

# By the name of the agent's program. Any other program is started by any_command.py.
LAUNCHERS: dict[str, Launcher] = {
    "claude": claude_code.launch,
    "codex": codex.launch,
    "opencode": opencode.launch,
    "qwen": qwen_code.launch,
    "aider": aider.launch,
}
