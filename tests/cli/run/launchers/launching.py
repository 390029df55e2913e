"""A launcher as a function from files, variables and flags to a command. No proxy starts and no agent runs."""

import json
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from foldline.cli.run.launchers import LAUNCHERS, any_command
from foldline.cli.run.launchers.arguments import Arguments
from foldline.cli.run.launchers.invocation import Invocation

FIRST, SECOND = "http://127.0.0.1:1", "http://127.0.0.1:2"  # the proxies, in the order in which they are asked for
OWN, OTHER = "https://own.example/v1", "https://other.example/v1"


class Launched(NamedTuple):
    upstreams: list
    arguments: list
    variables: dict


def launched(home, words, variables=(), files=(), answers=(), upstream=None, takes_over=True):
    """Runs in `home/project`. `answers` has what the agent prints for each question; any other fails."""
    for folder in ("project", "scratch"):
        (home / folder).mkdir(exist_ok=True)
    for name, content in dict(files).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    upstreams = {}

    def proxy_to(url):
        return upstreams.setdefault(url, f"http://127.0.0.1:{len(upstreams) + 1}")

    def ask(question, _):
        answer = dict(answers).get(" ".join(question))
        return CompletedProcess(question, int(answer is None), answer or "", "")

    program, *arguments = words.split() if isinstance(words, str) else words
    places = home / "project", home, home / "scratch"
    run = Invocation(Arguments(arguments), dict(variables), *places, upstream, takes_over, proxy_to, ask)
    changes = LAUNCHERS.get(program, any_command.launch)(run)
    return Launched(list(upstreams), list(changes.arguments), dict(changes.variables))


def json_in(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))
