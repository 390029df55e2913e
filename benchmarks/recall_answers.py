"""Whether a real model answers a question about a fact that was folded away, with recall and without.

python benchmarks/recall_answers.py --upstream http://127.0.0.1:8080/v1 --model smollm2

The history is made for a window of about 1,024 tokens. Each question is a branch off its end.
"""

import argparse
import tempfile
from itertools import product

import httpx

from foldline.config.settings import Settings
from foldline.server.running import running

# What is said early on, the question, and a word that only a right answer holds. The assistant states the facts,
# because the note keeps the user's own words even without recall.
FACTS = (
    ("Your locker code is 4417.", "What is my locker code?", "4417"),
    ("Your flight leaves from gate B52.", "Which gate does my flight leave from?", "B52"),
    ("Your dentist is Dr. Okafor.", "Who is my dentist?", "Okafor"),
    ("Your hotel is called the Marlowe.", "What is my hotel called?", "Marlowe"),
    ("Your rental car is a Skoda.", "What make is my rental car?", "Skoda"),
    ("The wifi password is tangerine.", "What is the wifi password?", "tangerine"),
    ("Your sister lives in Tromso.", "Where does my sister live?", "Tromso"),
    ("The plumber charges 85 euros.", "How much does the plumber charge?", "85"),
    ("The spare key is under the blue flowerpot.", "Where is the spare key?", "flowerpot"),
    ("Your piano lesson is on Thursday.", "Which day is my piano lesson?", "Thursday"),
)
VEGETABLES = ("carrots", "leeks", "beans", "onions", "radishes", "peas", "turnips", "beets", "lettuces", "marrows")
CHORES = ("sowing", "watering", "weeding", "storing")
ADVICE = "With {0}, {1} goes best on a mild morning. Work slowly along each row, and look again after a week."


def history() -> list[dict[str, str]]:
    exchanges = [("Read me the next note.", fact) for fact, _, _ in FACTS]
    exchanges += [(f"On to {c} {v}.", ADVICE.format(v, c)) for v, c in product(VEGETABLES, CHORES)]
    roles = ("user", "assistant")
    return [{"role": role, "content": text} for pair in exchanges for role, text in zip(roles, pair, strict=True)]


def score(client: httpx.Client, model: str, recall: str) -> tuple[int, int]:
    """For how many questions the fact was in the prompt, and how many were answered rightly."""
    headers = {"x-compaction-recall": recall, "authorization": f"Bearer recall-{recall}"}

    def post(path: str, text: str) -> httpx.Response:
        messages = [*history(), {"role": "user", "content": text}]
        body = {"model": model, "messages": messages, "max_tokens": 24, "temperature": 0}
        return client.post(path, json=body, headers=headers).raise_for_status()

    post("/v1/chat/completions", "Thanks.")  # the fold, which every question then shares
    present = right = 0
    for fact, question, word in FACTS:
        answer = post("/v1/chat/completions", question).json()["choices"][0]["message"]["content"]
        present += fact in post("/foldline/preview", question).text
        right += word.lower() in answer.lower()
        print(f"  {question} {answer!r}", flush=True)
    return present, right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", required=True, help="a base URL that needs no key")
    parser.add_argument("--model", required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as state:
        settings = Settings(upstream=options.upstream, port=0, store=f"sqlite:///{state}/state.db")
        with running(settings) as origin, httpx.Client(base_url=origin, timeout=600, trust_env=False) as client:
            for recall in ("on", "off"):
                present, right = score(client, options.model, recall)
                print(f"recall {recall}: of {len(FACTS)} facts, {present} in the prompt and {right} answered rightly")


if __name__ == "__main__":
    main()
