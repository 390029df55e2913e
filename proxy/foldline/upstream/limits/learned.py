"""Limits learned from one caller's traffic to one model. They only ever tighten the probed limits. The rules:

1. A limit or a prompt size that an overflow error states is trusted for STATED_SECONDS, if it is plausible.
2. If no figure explains an overflow, a ceiling is guessed for GUESSED_SECONDS. Serving a larger prompt lifts it.
3. The ratio of the upstream's token count to ours is the weighted median of recent answers, and never below 1.

Throughout, `counted` is Foldline's count of a prompt, and `reported` is the upstream's.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from foldline.core.budget import Limits
from foldline.upstream.overflow import Overflow

STATED_SECONDS = 3600
GUESSED_SECONDS = 900
PLAUSIBLE_LIMIT = 0.5  # of a prompt; a stated limit under this may be another number, such as an error code
CEILING_SHARE = 0.75  # of a refused prompt; low enough that one guess usually holds

SMALLEST_PROMPT = 200  # tokens; no real window is smaller, so a lower figure is a gateway's placeholder
RELIABLE_PROMPT = 1000  # tokens; in a smaller prompt, the chat template's tokens distort the ratio
RELIABLE_WINDOW_SHARE = 0.25  # of a tiny window, in which no prompt would reach RELIABLE_PROMPT
TRUNCATED_BELOW = 0.65  # of our count; no tokenizer is that much thriftier than ours

RATIO_SAMPLES = 7
CONFIRMING_SAMPLES = 3
UNCONFIRMED_RATIO = 1.35  # the cap until a ratio is confirmed, since one answer may be odd; it allows for Claude's
HIGHEST_RATIO = 2.5
RATIO_STEP = 0.02
# Thresholds move with the ratio, so it ignores noise. It falls less readily than it rises, since too low overflows.
RATIO_RISES_BEYOND = RATIO_STEP / 4
RATIO_FALLS_BEYOND = RATIO_STEP * 3


@dataclass(frozen=True, slots=True)
class _TrustedUntil:
    value: float | None = None
    until: float = 0

    def at(self, now: float) -> float | None:
        return self.value if now < self.until else None


class _RatioSample(NamedTuple):
    ratio: float
    counted: int  # the size of the prompt that it was measured on, which is its weight


class LearnedLimits:
    def __init__(self) -> None:
        self.truncates = False
        self._stated_window = _TrustedUntil()
        self._stated_input = _TrustedUntil()
        self._stated_ratio = _TrustedUntil()
        self._ceiling = _TrustedUntil()  # a guess at the largest prompt that fits, as we count
        self._refuses_output_limit = False  # it has refused a request for the room that its answer might take
        self._ratio = 1.0
        self._samples: deque[_RatioSample] = deque(maxlen=RATIO_SAMPLES)
        self._largest_served = 0

    def applied_to(self, limits: Limits, now: float) -> Limits:
        ratio = self._ratio_at(now)
        ceiling = self._ceiling.at(now)
        guessed_input = ceiling * ratio if ceiling else None
        return limits._replace(
            window=_least(limits.window, self._stated_window.at(now)),
            input=_least(limits.input, self._stated_input.at(now), guessed_input),
            clamps_output_limit=limits.clamps_output_limit and not self._refuses_output_limit,
            truncates=limits.truncates or self.truncates,
            ratio=ratio,
        )

    def believed(self, overflow: Overflow, counted: int) -> Overflow:
        """The overflow, without its limit if that is implausibly small."""
        if not overflow.limit:
            return overflow
        if overflow.prompt_tokens:
            return overflow  # a full statement is believed: a local server may have restarted with a smaller window
        known_prompt = self._largest_served
        if overflow.vague:
            known_prompt = max(known_prompt, counted)
        if overflow.limit < known_prompt * PLAUSIBLE_LIMIT:
            return replace(overflow, limit=None)
        return overflow

    def overflowed(self, overflow: Overflow, counted: int | None, now: float) -> None:
        """`counted` is None if our count of the prompt was an estimate. Only a limit that is stated is learned then."""
        if overflow.limit and overflow.input_only:
            self._stated_input = _TrustedUntil(overflow.limit, now + STATED_SECONDS)
        elif overflow.limit:
            self._stated_window = _TrustedUntil(overflow.limit, now + STATED_SECONDS)
        if overflow.output_tokens:
            self._refuses_output_limit = True
        if counted is None or counted < SMALLEST_PROMPT:
            return

        if overflow.prompt_tokens and overflow.prompt_tokens > counted:
            ratio = min(overflow.prompt_tokens / counted, HIGHEST_RATIO)
            self._stated_ratio = _TrustedUntil(_rounded_up(ratio), now + STATED_SECONDS)
        expected = counted * self._ratio_at(now) + (overflow.output_tokens or 0)
        is_explained = overflow.limit and expected >= overflow.limit
        if not is_explained:
            self._guess_ceiling(counted, now)

    def served(self, counted: int, reported: int | None, window: int | None, now: float) -> None:
        """Records a prompt that was served in full."""
        self._largest_served = max(self._largest_served, counted)
        ceiling = self._ceiling.at(now)
        if ceiling and counted > ceiling:
            self._ceiling = _TrustedUntil()

        window = _least(window, self._stated_window.at(now))
        if not reported or counted < _smallest_reliable_prompt(window):
            return
        ratio = reported / counted
        if TRUNCATED_BELOW <= ratio <= HIGHEST_RATIO:
            self._samples.append(_RatioSample(ratio, counted))
            self._calibrate()

    def _ratio_at(self, now: float) -> float:
        return max(self._ratio, self._stated_ratio.at(now) or 1)

    def _guess_ceiling(self, refused: int, now: float) -> None:
        """No figure explains the overflow. Stay below the refused size, or every later turn would overflow too."""
        if refused <= self._largest_served:
            # This size was served before, so the server may only be busy. If it is refused again, that is believed.
            self._largest_served = 0
            return
        ceiling = max(self._largest_served, int(refused * CEILING_SHARE))
        self._ceiling = _TrustedUntil(ceiling, now + GUESSED_SECONDS)

    def _calibrate(self) -> None:
        measured = _weighted_median(self._samples)
        if len(self._samples) < CONFIRMING_SAMPLES:
            measured = min(measured, UNCONFIRMED_RATIO)
        if measured > self._ratio + RATIO_RISES_BEYOND or measured < self._ratio - RATIO_FALLS_BEYOND:
            self._ratio = max(_rounded_up(measured), 1.0)


def looks_truncated(counted: int, reported: int) -> bool:
    return counted >= RELIABLE_PROMPT and SMALLEST_PROMPT <= reported < counted * TRUNCATED_BELOW


def _smallest_reliable_prompt(window: int | None) -> float:
    if not window:
        return RELIABLE_PROMPT
    return max(min(RELIABLE_PROMPT, window * RELIABLE_WINDOW_SHARE), SMALLEST_PROMPT)


def _weighted_median(samples: Iterable[_RatioSample]) -> float:
    ordered = sorted(samples)
    remaining = sum(sample.counted for sample in ordered) / 2
    for sample in ordered:
        remaining -= sample.counted
        if remaining <= 0:
            break
    return sample.ratio


def _rounded_up(ratio: float) -> float:
    """To a whole number of steps. The inner rounding keeps 1.1 / 0.02 from counting as more than 55."""
    steps = math.ceil(round(ratio / RATIO_STEP, 6))
    return round(steps * RATIO_STEP, 2)


def _least(*sizes: float | None) -> int | None:
    known = [size for size in sizes if size]
    return math.ceil(min(known)) if known else None
