"""Writing probes and judging answers. The judge sees numbered answers in shuffled order, and never a method's name.

What a model writes is used only if it is whole: an unusable probe is not asked, and an unusable verdict is no score.
"""

import json
import random
import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass

from foldline.core.conversation import Conversation, Message, fingerprint
from foldline.core.text import clip
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.probes import prompts
from foldline.evaluation.probes.endpoint import Endpoint

HIGHEST_SCORE = 5
SHORTEST_MESSAGE = 40  # tokens, in a transcript; less says nothing, so the history's middle is left out instead
LABEL_TOKENS = 4  # that a message takes in a transcript, beyond its text
_ANSWER_TAG = re.compile(r"<(?=/?answer)")

Verdict = Mapping[str, int]  # by dimension


@dataclass(frozen=True, slots=True)
class Probe:
    kind: str
    question: str
    reference: str


def transcript(conversation: Conversation, folded: int, asked: int, tokens: int) -> str:
    """The original as one text of at most `tokens`. The longest messages are clipped first, and all to one length.

    It holds the first `asked` messages and the one that followed, with a mark after the first `folded`.
    """
    count = conversation.count
    texts = [_labelled(message) for message in conversation.messages[: asked + 1]]
    sizes = [count(text) for text in texts]

    def total_if_clipped_to(length: int) -> int:
        return sum(min(size, length) + LABEL_TOKENS for size in sizes)

    room = tokens - count(prompts.FOLDED_UNTIL + prompts.NEXT_STEP)
    longest = bisect_right(range(max(sizes) + 1), room, key=total_if_clipped_to) - 1
    parts = [clip(text, max(longest, SHORTEST_MESSAGE), count) for text in texts]
    if asked < len(parts):
        parts.insert(asked, prompts.NEXT_STEP)
    parts.insert(folded, prompts.FOLDED_UNTIL)
    return clip("\n\n".join(parts), tokens, count)


async def write_probes(endpoint: Endpoint, model: str, transcript: str) -> list[Probe]:
    text = {"type": "string"}
    schema = _object_of(dict.fromkeys(prompts.KINDS, _object_of({"question": text, "answer": text})))
    written = _object_in(await endpoint.ask(model, prompts.WRITE.format(transcript=transcript), schema))
    probes = []
    for kind in prompts.KINDS:
        fields = wire.mapping(written.get(kind))
        question = wire.text(fields.get("question")).strip()
        reference = wire.text(fields.get("answer")).strip()
        if question and reference:
            probes.append(Probe(kind, question, reference))
    return probes


async def judge(
    endpoint: Endpoint, model: str, transcript: str, probe: Probe, answers: Mapping[str, str]
) -> dict[str, Verdict]:
    """The usable verdicts, by the method that gave each answer."""
    order = sorted(answers)
    # Seeded by what is judged, so that a resumed run makes the same call.
    random.Random(fingerprint(transcript, probe.question)).shuffle(order)
    labels = {method: str(n) for n, method in enumerate(order, 1)}
    shown = []
    for method, label in labels.items():
        shown.append(prompts.ANSWER.format(label=label, text=_ANSWER_TAG.sub("&lt;", answers[method])))
    prompt = prompts.JUDGE.format(
        transcript=transcript, question=probe.question, reference=probe.reference, answers="\n".join(shown)
    )

    score = {"type": "integer", "enum": list(range(HIGHEST_SCORE + 1))}
    scores = _object_of(dict.fromkeys(prompts.DIMENSIONS, score))
    given = _object_in(await endpoint.ask(model, prompt, _object_of(dict.fromkeys(labels.values(), scores))))
    verdicts = {}
    for method, label in labels.items():
        verdict = _verdict(given.get(label))
        if verdict:
            verdicts[method] = verdict
    return verdicts


def _labelled(message: Message) -> str:
    lines = [f"[{message.role}]"]
    if message.text:
        lines.append(message.text)
    lines += [f"calls {call.name} {call.arguments}" for call in message.calls]
    return "\n".join(lines)


def _verdict(given: object) -> Verdict | None:
    scores = {}
    for dimension in prompts.DIMENSIONS:
        score = wire.mapping(given).get(dimension)
        if type(score) is not int or not 0 <= score <= HIGHEST_SCORE:
            return None
        scores[dimension] = score
    return scores


def _object_of(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _object_in(reply: str | None) -> Json:
    """Models put thoughts, prose or a code fence around their JSON."""
    text = (reply or "").rpartition("</think>")[2]
    try:
        return wire.mapping(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except (ValueError, RecursionError):
        return {}
