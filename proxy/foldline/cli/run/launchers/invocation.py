"""What a launcher is given, and what it returns."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from foldline.cli.run.launchers.arguments import Arguments

ENDLESS_WINDOW = 10_000_000  # an agent that believes in this window never compacts


@dataclass(frozen=True)
class Invocation:
    """A command as the user typed it, and what a launcher may use to put Foldline in its way."""

    arguments: Arguments
    variables: Mapping[str, str]
    folder: Path
    home: Path
    scratch: Path  # deleted when the run ends
    upstream: str | None  # `--upstream`, which replaces the provider of the agent's main model
    takes_over: bool  # whether Foldline compacts. If it only watches, the agent must go on compacting for itself
    proxy_to: Callable[[str], str]  # from a provider's base URL to the origin of a Foldline in front of it
    ask: Callable[[list[str], Path], CompletedProcess[str]]  # runs the agent with these arguments, in that folder

    @property
    def folders(self) -> list[Path]:
        """The current folder and those above it, the nearest first."""
        return [self.folder, *self.folder.parents]

    @property
    def repository(self) -> Path:
        """The root of the git repository, or the current folder outside one."""
        return next((folder for folder in self.folders if (folder / ".git").exists()), self.folder)

    def path(self, variable: str, default: Path) -> Path:
        return self.folder / (self.variables.get(variable) or default)

    def scratch_file(self, name: str, content: object) -> str:
        file = self.scratch / name
        file.write_text(json.dumps(content), encoding="utf-8")
        return str(file)


class Changes(NamedTuple):
    arguments: Arguments  # in place of the user's
    variables: Mapping[str, str]  # added to the user's


Launcher = Callable[[Invocation], Changes]


def with_v1(url: str) -> str:
    """Anthropic's SDKs take a base URL without the `/v1` that Foldline's has."""
    return url.rstrip("/").removesuffix("/v1/messages").removesuffix("/v1") + "/v1"
