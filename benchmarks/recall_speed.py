"""How long recall takes on a long history, and the longest that it keeps another thread from running.

python benchmarks/recall_speed.py --tokens 1000000
"""

import argparse
import sysconfig
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from foldline.budget import Budget
from foldline.checkpoint import Checkpoint
from foldline.compaction.recall import Lookup
from foldline.compaction.recall.indexes import Indexes
from foldline.conversation import Conversation, Message
from foldline.tokens import counter

BUDGET = Budget(limit=120_000, threshold=100_000, target=40_000)
count = counter("gpt-4o")


def history(tokens: int) -> Conversation:
    """A reading of Python's standard library, which every machine that runs this has."""
    conversation = Conversation(count)
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        text = path.read_text(errors="replace")
        conversation = conversation.extended([Message("user", path.name, 8), Message("assistant", text, count(text))])
        if conversation.tokens >= tokens:
            break
    return conversation


def recall(indexes: Indexes, conversation: Conversation, message: str) -> None:
    asked = conversation.extended([Message("user", message, count(message))])
    if lookup := Lookup.due(asked, Checkpoint(start=len(conversation)), BUDGET, 1000):
        with indexes.following("caller", lookup.past) as index:
            lookup.answered(index, {})


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that it takes in a thread, and the longest wait of this one meanwhile."""
    thread = threading.Thread(target=work)
    start = last = time.perf_counter()
    longest = 0.0
    thread.start()
    while thread.is_alive():
        thread.join(0.001)
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
    return time.perf_counter() - start, longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=1_000_000)
    conversation, indexes = history(parser.parse_args().tokens), Indexes()
    counting, _ = timed(lambda: [count(message.text + " ") for message in conversation.messages])
    print(f"{conversation.tokens:,} tokens, counted in {counting * 1000:.0f} ms")
    for label, message in (
        ("nothing asked", "ok, go on"),
        ("first question", "How does the parser handle an unknown option?"),
        ("next question", "Which function returns the name of the default file encoding?"),
    ):
        seconds, wait = timed(partial(recall, indexes, conversation, message))
        print(f"{label:<15}{seconds * 1000:7.1f} ms {seconds / counting:6.2f}x   longest wait {wait * 1000:.1f} ms")


if __name__ == "__main__":
    main()
