"""Precision and recall of the files that the ledger calls created or modified, against each run's final patch.

    python benchmarks/ledger.py CONVERSATION.json.gz ...

A file holds `messages` in Chat Completions form, and `truth` with `files_modified` and `files_modified_source`.
Runs whose truth is not a final patch are skipped, since other records miss edits.
"""

import argparse
import gzip
import json
from pathlib import Path

from foldline.agents.calls import actions_in, files_in
from foldline.config.settings import RequestLimits
from foldline.dialects import chat
from foldline.dialects.parsing.reader import Reader


def changed_files(messages: list[object]) -> list[str]:
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    conversation = Reader(RequestLimits(), 0).read(chat, body).conversation
    return [file.path for file in files_in(actions_in(conversation.messages)) if file.how in ("created", "modified")]


def matched(claimed: list[str], truth: list[str]) -> dict[str, str]:
    """A patch's paths start at the repository, and an agent's anywhere. Each claim answers for one file at most."""
    pairs: dict[str, str] = {}
    for path in sorted(truth, key=len, reverse=True):
        fitting = [claim for claim in claimed if f"/{claim}".endswith(f"/{path}") and claim not in pairs.values()]
        if fitting:
            pairs[path] = min(fitting, key=len)
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conversations", nargs="+", type=Path)
    right = claims = truths = 0
    for path in parser.parse_args().conversations:
        run = json.loads(gzip.decompress(path.read_bytes()))
        if run["truth"].get("files_modified_source") != "final patch":
            continue
        claimed, truth = changed_files(run["messages"]), run["truth"]["files_modified"]
        pairs = matched(claimed, truth)
        right, claims, truths = right + len(pairs), claims + len(claimed), truths + len(truth)
        print(f"{path.name}: {len(pairs)} of {len(truth)} found")
        for label, paths in (("missed", set(truth) - set(pairs)), ("extra", set(claimed) - set(pairs.values()))):
            if paths:
                print(f"  {label}: {', '.join(sorted(paths))}")
    if not truths:
        parser.error("none of these conversations has a final patch as its truth")
    print(f"precision {right / max(claims, 1):.1%} ({right}/{claims}), recall {right / truths:.1%} ({right}/{truths})")


if __name__ == "__main__":
    main()
