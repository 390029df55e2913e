"""What `fold_tools: always` saves on the requests of real agents, which work for a scripted model on loopback.

    FOLDLINE_TEST_AGENTS=FOLDER python -m benchmarks.tool_saving [TOOLS.json.gz]

FOLDER holds `claude` and `opencode`. Each runs 30 shell commands under `foldline run`, and the tenth of them fails. The
optional file has `tools` in Chat Completions form; an MCP server then offers opencode the first 150 in one more run.
The bill is the input of all turns, where a cached prefix costs 0.1 and the rest 1.25.
"""

import gzip
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from foldline.config.settings import RequestLimits
from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.dialects.parsing.reader import Reader
from tests.clients import agents
from tests.clients.task import TASK
from tests.clients.test_coding_agents import Model, bash, described_bash, write_pages
from tests.dialects.formats import unmarked
from tests.dialects.provider import providing

STEPS = 30
FAILING_STEP = 10
RESULT_TOKENS = 1000
MCP_TOOLS = 150
CACHE_READ, CACHE_WRITE = 0.1, 1.25  # times the price of plain input


class Figures(NamedTuple):
    tools: int  # the tokens of the definitions in the first request
    first_request: int
    tool_changes: int
    bill: float


def measure(set_up: Callable[..., Any], shell: Callable[..., Any], fold_tools: str) -> Figures:
    with providing(window=400_000, binds_thinking=False) as provider, tempfile.TemporaryDirectory() as home:
        agent = set_up(Path(home), provider.url)
        commands = write_pages(agent, STEPS, RESULT_TOKENS)
        commands[FAILING_STEP - 1] = "cat no-such-page.txt"
        provider.script = model = Model(shell, commands)
        policy = {"window": "400k", "threshold": "200k", "summary-model": "none", "fold-tools": fold_tools}
        agent.run([f"--context-{name}={value}" for name, value in policy.items()], TASK)
        assert not provider.refusals, provider.refusals
    return figures_of(model.turns)


def figures_of(bodies: list[dict[str, Any]]) -> Figures:
    reader, dialect = Reader(RequestLimits(), 0), messages if "system" in bodies[0] else chat
    prompts = [reader.read(dialect, json.dumps(body).encode()).conversation for body in bodies]
    bill = CACHE_WRITE * prompts[0].tokens
    tool_changes = 0
    for turn in range(1, len(bodies)):
        same_tools = unmarked(bodies[turn]["tools"]) == unmarked(bodies[turn - 1]["tools"])
        tool_changes += not same_tools
        cached = prompts[turn - 1].tokens if same_tools else 0  # the threshold is too high for any other change
        bill += CACHE_READ * cached + CACHE_WRITE * (prompts[turn].tokens - cached)
    return Figures(prompts[0].tools, prompts[0].tokens, tool_changes, bill)


def opencode_with_mcp(catalogue: str, home: Path, upstream: str) -> Any:
    agent = agents.opencode(home, upstream)
    path = home / ".config/opencode/opencode.json"
    server = {"type": "local", "command": [sys.executable, __file__, "--serve", catalogue], "timeout": 60_000}
    server["environment"] = {"PYTHONPATH": str(Path(__file__).parents[1])}
    config = json.loads(path.read_text()) | {"mcp": {"extra": server}}
    path.write_text(json.dumps(config))
    return agent


def serve_mcp(catalogue: str) -> None:
    """An MCP server on standard input and output, which only lists its tools."""
    tools = []
    for tool in json.loads(gzip.decompress(Path(catalogue).read_bytes()))["tools"][:MCP_TOOLS]:
        function = tool["function"]
        tools.append({"name": function["name"], "description": function["description"]})
        tools[-1]["inputSchema"] = function["parameters"]
    for line in sys.stdin:
        request = json.loads(line)
        result: dict[str, Any] = {"tools": tools}
        if request["method"] == "initialize":
            result = {"capabilities": {"tools": {}}, "serverInfo": {"name": "extra", "version": "1"}}
            result["protocolVersion"] = request["params"]["protocolVersion"]
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


def main() -> None:
    runs: dict[str, Any] = {"Claude Code": (agents.claude, bash), "opencode": (agents.opencode, described_bash)}
    if sys.argv[1:]:
        runs["opencode with MCP tools"] = (partial(opencode_with_mcp, str(Path(sys.argv[1]).resolve())), described_bash)
    for name, (set_up, shell) in runs.items():
        whole, folded = measure(set_up, shell, "off"), measure(set_up, shell, "always")
        print(f"{name}\n  off:    {whole}\n  always: {folded}\n  bill: {folded.bill / whole.bill:.0%}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve_mcp(sys.argv[2])
    else:
        main()
