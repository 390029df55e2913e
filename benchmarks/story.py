"""Plays a story as a narrator's replies through a proxy, and saves the last prompt that the model is sent.

    python -m benchmarks.story STORY.txt benchmarks/stories/speckled_band.json FOLDER [--foldline PROGRAM]

Another model can then answer the story's questions from FOLDER/prompt.txt alone. The story's names and some of its
facts are replaced first, so that knowing the story does not help that model.

The stand-in provider writes no summaries. At a request for one, the run saves it in FOLDER and stops. Have a model
write the answer into the file that the run names, and run it again.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path

from benchmarks.rig import launched
from foldline.core.conversation import fingerprint
from foldline.core.tokens import counter
from tests.histories import assistant, system, turns, user
from tests.standin import Client, completion, error, size_of, standing_in, text_of

WINDOW = 8192  # tokens
OUTPUT_LIMIT = 512  # tokens
REPLY_TOKENS = 300  # a narrator's reply ends with the paragraph that reaches this length
READING_SECONDS = 0.5  # after each reply, in which a background summary can be asked for and stored
NARRATOR = "You are the narrator of a mystery. Tell the next part of it each time the reader asks."
READER_SAYS = ("Go on.", "What happened then?", "*nods*", "Please continue.", "And then?")


def retold(story: str, replacements: dict[str, str]) -> list[str]:
    """The story's paragraphs, each on one line, with every replacement made."""
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, replacements))})(?=s?\b)")
    paragraphs = [" ".join(paragraph.split()) for paragraph in story.split("\n\n") if paragraph.strip()]
    return [pattern.sub(lambda match: replacements[match[0]], paragraph) for paragraph in paragraphs]


def history_of(paragraphs: list[str]) -> list[dict]:
    replies = [""]
    for paragraph in paragraphs:
        if counter("")(replies[-1]) >= REPLY_TOKENS:
            replies.append("")
        replies[-1] = f"{replies[-1]}\n\n{paragraph}".strip()
    history = [system(NARRATOR), user("Tell me a mystery.")]
    for number, reply in enumerate(replies):
        history += [assistant(reply), user(READER_SAYS[number % len(READER_SAYS)])]
    return history


def shown(messages: list[dict]) -> str:
    return "".join(f"=== {message['role']} ===\n{text_of(message)}\n\n" for message in messages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("story", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--foldline", default=f"{sys.executable} -m foldline", help="such as an earlier release's")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    replacements = json.loads(options.questions.read_text("utf-8"))["replacements"]
    history = history_of(retold(options.story.read_text("utf-8"), replacements))
    unanswered: list[Path] = []

    async def answer_from_a_file(_, seen):
        request = shown(seen.messages)
        path = options.folder / f"summary-{fingerprint(request)[:8]}.answer.txt"
        if path.exists():
            return completion(path.read_text("utf-8"), size_of(seen.messages))
        if not unanswered:  # the requests after this one are only the proxy's retries
            path.with_name(path.name.replace("answer", "request")).write_text(request, "utf-8")
            unanswered.append(path)
        return error("No summary has been written yet.", 503)

    serve = f"{options.foldline} serve --port {{port}} --upstream {{upstream}} --store sqlite:///{{state}}/state.db"
    with (
        standing_in(window=WINDOW, listed=WINDOW, on_side_call=answer_from_a_file) as provider,
        launched(f"{serve} --context-window {WINDOW}", provider.url) as server,
        Client(server.origin) as client,
    ):
        for messages in turns(history):
            client.chat(messages, max_tokens=OUTPUT_LIMIT).raise_for_status()
            time.sleep(READING_SECONDS)
            if unanswered:
                sys.exit(f"Answer the request beside it in {unanswered[0]}, and run this again.")

    last = provider.turns[-1].messages
    (options.folder / "prompt.txt").write_text(shown(last), "utf-8")
    print(f"{len(provider.turns)} turns, {len(provider.side_calls)} summaries, a last prompt of {size_of(last)} tokens")


if __name__ == "__main__":
    main()
