"""The turns at which probes are asked, and what each method would send there.

Every method answers the same probes at the same turns: those at which any of them folds. So none is only ever asked
at its worst moment, and scores can be compared in pairs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from foldline.evaluation.probes.facts import Check
from foldline.evaluation.probes.judge import Probe, Verdict
from foldline.evaluation.replay.playback import PlayedTurn

UNCOMPACTED = "uncompacted"
PROVIDER = "provider"


@dataclass(frozen=True, slots=True)
class Context:
    """What one method holds at a point."""

    tokens: int
    folds: int
    checks: Mapping[str, Check] = field(default_factory=dict)  # none where the context is opaque
    degraded: bool = False  # its latest fold went without its summary


@dataclass(frozen=True, slots=True)
class Asked:
    probe: Probe
    answers: Mapping[str, str | None]  # by method; None where the model gave none
    verdicts: Mapping[str, Verdict]


@dataclass(frozen=True, slots=True)
class ProbedTurn:
    conversation: str
    messages: int  # how many the client had sent
    tokens: int
    contexts: Mapping[str, Context]  # by method
    probes: Sequence[Asked] = ()


def chosen(played: Sequence[Sequence[PlayedTurn]], most: int) -> list[PlayedTurn]:
    """The folds of all methods, the deepest of each turn, thinned evenly to `most`. The last always stays."""
    deepest: dict[int, PlayedTurn] = {}  # by the turn's length
    for turns in played:
        for turn in turns:
            known = deepest.get(turn.length)
            if turn.folded and (known is None or turn.folded >= known.folded):
                deepest[turn.length] = turn
    folds = [deepest[length] for length in sorted(deepest)]
    count = min(most, len(folds))
    return [folds[(n + 1) * len(folds) // count - 1] for n in range(count)]
