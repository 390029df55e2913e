"""How a command's main thread waits while a proxy serves in another thread.

The system may hand a signal to any thread, but Python runs its handler only in the main one, and only when that thread
is awake. So the main thread never blocks for good: a Ctrl-C or a `kill` that another thread took would be lost.
"""

import time
from contextlib import suppress

NAP_SECONDS = 0.05  # the longest that a signal waits for its handler, too short for a person to notice


def nap() -> None:
    time.sleep(NAP_SECONDS)


def wait_for_ctrl_c() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            nap()
