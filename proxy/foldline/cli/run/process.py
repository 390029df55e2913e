"""Runs the agent so that the shell cannot tell that Foldline stands between them.

The agent shares our terminal and process group, so the terminal's signals reach it directly. We outlive those, pass on
any signal that is sent to us alone, pause when the agent pauses, and end as it ended.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from foldline.cli.waiting import sleep_briefly
from foldline.core.errors import InputError

if sys.platform == "win32":
    _FROM_KEYBOARD = _PASSED_ON = (signal.SIGINT, signal.SIGBREAK)
else:
    _FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
    _PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def run_to_its_end(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """The exit status, which is negative if a signal ended it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int) -> None:
        if child is None:
            early.append(number)
        elif not (number in _FROM_KEYBOARD and _in_the_foreground()):
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    with _catching(pass_on):
        try:
            child = subprocess.Popen(command, env=variables, close_fds=False)  # as in `agent <(git diff)`
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        for number in early:
            child.send_signal(number)
        return _wait(child)


def end_as(status: int) -> NoReturn:
    """A shell stops a script at Ctrl-C only if the program died of that signal, so we die of the agent's."""
    if -status in (signal.SIGINT, signal.SIGTERM):
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)


@contextmanager
def _catching(handle: Callable[[int], None]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays ignored, and the agent inherits that."""
    caught = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: handle(number)) for number in caught}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _wait(child: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return child.wait()
    while child.returncode is None:
        ended_or_paused, status = os.waitpid(child.pid, os.WUNTRACED | os.WNOHANG)
        if not ended_or_paused:
            sleep_briefly()
        elif not os.WIFSTOPPED(status):
            child.returncode = os.waitstatus_to_exitcode(status)
        elif _in_the_foreground():  # Ctrl-Z: the shell takes the terminal back only once we pause too
            signal.raise_signal(signal.SIGSTOP)
            os.kill(child.pid, signal.SIGCONT)
    return child.returncode


def _in_the_foreground() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
