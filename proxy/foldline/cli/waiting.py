"""How the main thread of `foldline run` and `foldline demo` waits while a proxy serves in another thread.

The system may hand a signal to any thread, but Python runs its handler only in the main one, and only when that thread
is awake. So the main thread waits in many brief sleeps. In one long wait, it would miss a Ctrl-C or a `kill` that the
system had handed to another thread.
"""

import time
from contextlib import suppress

BRIEF_SLEEP_SECONDS = 0.05  # the longest that a signal waits for its handler, too short for a person to notice


def sleep_briefly() -> None:
    time.sleep(BRIEF_SLEEP_SECONDS)


def wait_for_ctrl_c() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            sleep_briefly()
