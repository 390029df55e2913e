"""Made-up requests in the shape of each coding agent's: its API, its headers, and what it adds to a history."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.clients.task import TASK
from tests.dialects.formats import FORMATS

RULE = "Indent with tabs."  # from the project's file of rules
FOLDER = "/home/ada/pages"
SESSION = "0b1f6c1e-5d0a-4c57-9d55-3e7d1c0a9b42"


class Shape(NamedTuple):
    api: str
    headers: dict
    body: Callable  # from the commands run so far, each with its output, to a request


def said(role, *texts):
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}


def shell_loop(opening, tool, argument, steps):
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}}
    messages = list(opening)
    for n, (command, output) in enumerate(steps):
        function = {"name": tool, "arguments": json.dumps({argument: command})}
        calls = [{"id": f"call_{n}", "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": "Reading on.", "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": f"call_{n}", "content": output})
    return {"messages": messages, "tools": [{"type": "function", "function": {"name": tool, "parameters": parameters}}]}


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def claude(steps):
    billing = f"x-anthropic-billing-header: cc_version=2.1.0.a77; cc_entrypoint=cli; cch={len(steps):05x};"
    rules = f"Codebase and user instructions are shown below.\n\nContents of {FOLDER}/CLAUDE.md:\n\n{RULE}"
    environment = f"# Environment\nYou have been invoked in the following environment: \n - Directory: {FOLDER}"
    opening = [
        said("system", billing, "You are Claude Code."),
        said("user", reminder(environment), reminder(rules), TASK),
    ]
    left = reminder("<total_tokens>900000 tokens left</total_tokens>")
    steps = [(command, f"{output}\n\n{left}") for command, output in steps]
    body = FORMATS["messages"].convert(shell_loop(opening, "Bash", "command", steps))
    body["messages"][-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    return body


def codex(steps):
    rules = f"# AGENTS.md instructions for {FOLDER}\n\n<INSTRUCTIONS>\n{RULE}\n</INSTRUCTIONS>"
    environment = f"<environment_context>\n  <cwd>{FOLDER}</cwd>\n</environment_context>"
    opening = [said("developer", "You are Codex."), said("user", rules, environment), said("user", TASK)]
    head = "Chunk ID: 1ff642\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n"
    steps = [(command, head + output) for command, output in steps]
    return FORMATS["responses"].convert(shell_loop(opening, "exec_command", "cmd", steps))


def codex_with_a_script_tool(steps):
    tools = [{"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}]
    items = [{"type": "additional_tools", "role": "developer", "tools": tools}, *codex([])["input"]]
    for n, (command, output) in enumerate(steps):
        script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))"
        texts = "Script completed\nWall time 0.1 seconds\nOutput:\n", json.dumps({"exit_code": 0, "output": output})
        parts = [{"type": "input_text", "text": text} for text in texts]
        items.append({"type": "custom_tool_call", "call_id": f"call_{n}", "name": "exec", "input": script})
        items.append({"type": "custom_tool_call_output", "call_id": f"call_{n}", "output": parts})
    return {"input": items}


def opencode(steps):
    opening = [said("system", f"You are opencode.\nWorking directory: {FOLDER}\n{RULE}"), said("user", TASK)]
    return shell_loop(opening, "bash", "command", steps)


def qwen(steps):
    opening = [
        said("system", f"You are Qwen Code.\n{RULE}"),
        said("user", f"This is the Qwen Code. We are setting up the context for our chat.\nI work in {FOLDER}"),
        said("assistant", "Got it. Thanks for the context!"),
        said("user", TASK),
    ]
    after = "Error: (none)\nExit Code: 0\nSignal: (none)\nProcess Group PGID: 77"
    steps = [(run, f"Command: {run}\nDirectory: (root)\nOutput: {output}\n{after}") for run, output in steps]
    return shell_loop(opening, "run_shell_command", "command", steps)


def aider(steps):
    turns = [
        (f"Here are some READ ONLY files, provided for your reference.\n\n{FOLDER}/RULES\n```\n{RULE}\n```", "Ok."),
        (TASK, "Show me the pages."),
    ]
    for command, output in steps:
        turns.append((f"I ran this command:\n\n{command}\n\nAnd got this output:\n\n{output}", "Ok."))
        turns.append(("What does that page say?", "Nothing of note."))
    messages = [said(role, text) for turn in turns for role, text in zip(("user", "assistant"), turn, strict=True)]
    trailer = said("system", "# *SEARCH/REPLACE block* Rules:\n\nName the file first.")
    return {"messages": [said("system", "Act as an expert software developer."), *messages[:-1], trailer]}


_CODEX = {"user-agent": "codex_exec/0.177.3", "thread-id": SESSION}
SHAPES = {
    "claude": Shape("messages", {"user-agent": "claude-cli/2.1.0", "x-claude-code-session-id": SESSION}, claude),
    "codex": Shape("responses", _CODEX, codex),
    "codex-script": Shape("responses", _CODEX, codex_with_a_script_tool),
    "opencode": Shape("chat", {"user-agent": "opencode/1.19.5", "x-opencode-session-id": SESSION}, opencode),
    "qwen": Shape("chat", {"user-agent": "QwenCode/0.15.10"}, qwen),
    "aider": Shape("chat", {"user-agent": "OpenAI/Python 2.20.0"}, aider),
}
