"""One run, from top to bottom. While the agent has the terminal, all that Foldline has to say goes to a log file."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from platformdirs import user_log_path

from foldline.cli.options import Options
from foldline.cli.output import say
from foldline.cli.own_proxy import OwnProxy, token_file
from foldline.cli.run.launchers import LAUNCHERS, any_command
from foldline.cli.run.launchers.arguments import Arguments
from foldline.cli.run.launchers.invocation import Invocation
from foldline.cli.run.process import end_as, run_to_its_end
from foldline.cli.run.proxies import Proxies
from foldline.cli.run.tally import Tally
from foldline.config.loading import load_settings
from foldline.config.policy import Policy
from foldline.config.settings import Settings
from foldline.core.errors import InputError
from foldline.core.logs import log_as_json

# An agent compacts for itself well before a share of a large window, so waiting for that would raise its bill.
AGENT_POLICY = Policy(threshold="auto")
ANSWER_SECONDS = 120  # for an agent that is asked about its configuration


def run_behind_foldline(
    command: list[str], options: Options, *, upstream: str | None, port: int, store: str | None
) -> NoReturn:
    # The current folder may be a cloned repository, whose files must not choose where notes and summaries go.
    settings = load_settings(options.config, options.context | {"store": store, "upstream": upstream}, local=False)
    program, arguments = _program(command[0]), Arguments(command[1:])
    launch = LAUNCHERS.get(Path(program).stem)
    if launch:
        _check_flags_are_the_agents(arguments, options)
        policy = AGENT_POLICY.under(settings.context)
        settings = settings.model_copy(update={"context": policy, "clients_compact_by_hand": policy.enforced})
    tally = Tally()
    terminal = sys.stderr  # inside the block, that name is the log file's
    with (
        _log_file(settings),
        TemporaryDirectory(prefix="foldline-") as scratch,
        Proxies(settings, port, tally) as proxies,
    ):
        invocation = Invocation(
            arguments=arguments,
            variables=os.environ,
            folder=Path.cwd(),
            home=Path.home(),
            scratch=Path(scratch),
            upstream=settings.upstream if upstream else None,  # only the flag: the setting is `serve`'s
            takes_over=settings.context.enforced,
            proxy_to=proxies.origin_for,
            ask=partial(_ask, program),
        )
        changes = (launch or any_command.launch)(invocation)
        variables = {**os.environ, **_bypassing_http_proxy(os.environ), **changes.variables}
        if proxies.first:
            variables["FOLDLINE_URL"] = proxies.first.origin  # for `foldline context`, as in a status line
            with suppress(OSError):
                terminal.write(_first_lines(proxies.first, settings.context, to_a_person=terminal.isatty()))
                terminal.flush()
        status = run_to_its_end([program, *changes.arguments], variables)
    with suppress(OSError):  # the terminal may have been closed
        for line in tally.last_lines():
            say(line, stderr=True)
    end_as(status)


def _first_lines(proxy: OwnProxy, policy: Policy, *, to_a_person: bool) -> str:
    """The link that signs in is not for a log, which others may read."""
    if to_a_person:
        lines = f"Foldline: the dashboard is at {proxy.dashboard}\n"
    else:
        lines = f"Foldline: the dashboard is at {proxy.origin}/dashboard, and its token in {token_file(proxy.origin)}\n"
    if policy.commands and not policy.shadow and policy.strategy != "off":
        lines += "Send the message `foldline: compact` to compact by hand, or `foldline: stats` for the real size.\n"
    return lines


def _program(name: str) -> str:
    path = shutil.which(name)
    if path:
        return path
    known = "" if name in LAUNCHERS else f"; the agents that Foldline knows are {', '.join(LAUNCHERS)}"
    raise InputError(f"there is no program {name!r} on your PATH{known}")


def _check_flags_are_the_agents(arguments: Arguments, options: Options) -> None:
    flag = arguments.flag("--upstream", *(f"--{name.replace('_', '-')}" for name in options.context))
    if flag:
        raise InputError(f"{flag} is Foldline's flag, so it goes before the agent's name")


@contextmanager
def _log_file(settings: Settings) -> Iterator[None]:
    """The file is only ever appended to, so by default it gets warnings and not a line for each request."""
    path = user_log_path("foldline") / "run.log"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a", buffering=1, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    with file, redirect_stderr(file):
        log_as_json(settings.log_level if "log_level" in settings.model_fields_set else "warning")
        yield


def _ask(program: str, arguments: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [program, *arguments],
            cwd=folder,
            env={**os.environ, "PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"`{program} {' '.join(arguments)}` did not answer in {ANSWER_SECONDS} s") from None
    except OSError as error:
        raise InputError(f"cannot run {program}: {error.strerror}") from None


def _bypassing_http_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """A company's HTTP proxy would look for Foldline on its own machine."""
    named = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in variables)
    exempt = variables.get("no_proxy") or variables.get("NO_PROXY")
    if not named or exempt == "*":
        return {}
    return dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},127.0.0.1" if exempt else "127.0.0.1")
