"""Writing probes and judging answers. The judge sees numbered answers in shuffled order, and never a method's name.

What a model writes is used only if it is whole: an unusable probe is not asked, and an unusable verdict is no score.
"""

import json
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass

from foldline.core.conversation import fingerprint
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.probes import prompts
from foldline.evaluation.probes.endpoint import Endpoint

HIGHEST_SCORE = 5

Verdict = Mapping[str, int]  # by dimension


@dataclass(frozen=True, slots=True)
class Probe:
    kind: str
    question: str
    reference: str


async def write_probes(endpoint: Endpoint, model: str, transcript: str) -> list[Probe]:
    text = {"type": "string"}
    schema = _object_of(dict.fromkeys(prompts.KINDS, _object_of({"question": text, "answer": text})))
    written = _object_in(await endpoint.ask(model, prompts.WRITE.format(transcript=transcript), schema))
    found = ((kind, wire.mapping(written.get(kind))) for kind in prompts.KINDS)
    probes = (
        Probe(kind, wire.text(p.get("question")).strip(), wire.text(p.get("answer")).strip()) for kind, p in found
    )
    return [probe for probe in probes if probe.question and probe.reference]


async def judge(
    endpoint: Endpoint, model: str, transcript: str, probe: Probe, answers: Mapping[str, str]
) -> dict[str, Verdict]:
    """The usable verdicts, by the method that gave each answer."""
    order = sorted(answers)
    # Seeded by what is judged, so that a resumed run makes the same call.
    random.Random(fingerprint(transcript, probe.question)).shuffle(order)
    labels = {method: str(n) for n, method in enumerate(order, 1)}
    shown = "\n".join(
        prompts.ANSWER.format(label=label, text=re.sub(r"<(?=/?answer)", "&lt;", answers[method]))
        for method, label in labels.items()
    )
    prompt = prompts.JUDGE.format(
        transcript=transcript, question=probe.question, reference=probe.reference, answers=shown
    )
    score = {"type": "integer", "enum": [*range(HIGHEST_SCORE + 1)]}
    scores = _object_of(dict.fromkeys(prompts.DIMENSIONS, score))
    given = _object_in(await endpoint.ask(model, prompt, _object_of(dict.fromkeys(labels.values(), scores))))
    return {method: verdict for method, label in labels.items() if (verdict := _verdict(given.get(label)))}


def _verdict(given: object) -> Verdict | None:
    scores = {dimension: wire.mapping(given).get(dimension, -1) for dimension in prompts.DIMENSIONS}
    return scores if all(type(score) is int and 0 <= score <= HIGHEST_SCORE for score in scores.values()) else None


def _object_of(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _object_in(reply: str | None) -> Json:
    """Models put thoughts, prose or a code fence around their JSON."""
    text = (reply or "").rpartition("</think>")[2]
    try:
        return wire.mapping(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except (ValueError, RecursionError):
        return {}
