"""Limits learned from one caller's traffic to one model. They only ever tighten the probed limits. The rules:

1. A limit or a prompt size that an overflow error states is trusted for STATED_SECONDS, if it is plausible.
2. If no figure explains an overflow, a ceiling is guessed for GUESSED_SECONDS. Serving a larger prompt lifts it.
3. The ratio of the upstream's token count to ours is the weighted median of recent answers, and never below 1.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, replace
from itertools import accumulate

from foldline.core.budget import Limits
from foldline.upstream.overflow import Overflow

STATED_SECONDS = 3600
GUESSED_SECONDS = 900
FAR_BELOW = 0.5  # of a prompt; a stated limit under this may be another number, such as an error code
RELIABLE_PROMPT = 1000  # tokens; in a smaller prompt, the chat template's tokens distort the ratio
SMALLEST_PROMPT = 200
TRUNCATED_BELOW = 0.65  # of our count
UNCONFIRMED_RATIO = 1.35  # the cap until there are three samples, since one may hold an image or a server-side tool
HIGHEST_RATIO = 2.5
RATIO_STEP = 0.02


@dataclass(frozen=True, slots=True)
class _Expiring:
    value: float | None = None
    until: float = 0

    def at(self, now: float) -> float | None:
        return self.value if now < self.until else None


class LearnedLimits:
    def __init__(self) -> None:
        self.truncates = False
        self._window = self._input = _Expiring()  # as an overflow stated them
        self._ceiling = _Expiring()  # a guess at the largest prompt that fits, as we count
        self._stated_ratio = _Expiring()
        self._refuses_output_limit = False
        self._ratio = 1.0
        self._samples: deque[tuple[float, int]] = deque(maxlen=7)  # a ratio, and the size that it was measured at
        self._largest_served = 0

    def applied_to(self, limits: Limits, now: float) -> Limits:
        ratio = max(self._ratio, self._stated_ratio.at(now) or 1)
        ceiling = self._ceiling.at(now)
        return limits._replace(
            window=_least(limits.window, self._window.at(now)),
            input=_least(limits.input, self._input.at(now), ceiling and ceiling * ratio),
            clamps_output=limits.clamps_output and not self._refuses_output_limit,
            truncates=limits.truncates or self.truncates,
            ratio=ratio,
        )

    def believed(self, overflow: Overflow, counted: int) -> Overflow:
        """Without a limit that is far below a prompt that was served or, if the wording is vague, the refused one.

        An error that counts the prompt too is believed: a local server may have restarted with a smaller window.
        """
        doubt = max(self._largest_served, counted if overflow.vague else 0) * FAR_BELOW
        doubtful = overflow.limit and overflow.limit < doubt and not overflow.prompt_tokens
        return replace(overflow, limit=None) if doubtful else overflow

    def overflowed(self, overflow: Overflow, counted: int | None, now: float) -> None:
        """`counted` is None if our count of the prompt was an estimate. Only a limit that is stated is learned then."""
        if overflow.limit and overflow.input_only:
            self._input = _Expiring(overflow.limit, now + STATED_SECONDS)
        elif overflow.limit:
            self._window = _Expiring(overflow.limit, now + STATED_SECONDS)
        self._refuses_output_limit |= bool(overflow.output_tokens)
        if counted is None or counted < SMALLEST_PROMPT:
            return
        if overflow.prompt_tokens and overflow.prompt_tokens > counted:
            ratio = _rounded_up(min(overflow.prompt_tokens / counted, HIGHEST_RATIO))
            self._stated_ratio = _Expiring(ratio, now + STATED_SECONDS)
        expected = counted * self.applied_to(Limits(), now).ratio + (overflow.output_tokens or 0)
        if not overflow.limit or expected < overflow.limit:
            self._guess_ceiling(counted, now)

    def _guess_ceiling(self, refused: int, now: float) -> None:
        """No figure explains the overflow. Stay below the refused size, or every later turn would overflow too."""
        if refused <= self._largest_served:
            self._largest_served = 0  # a size that was served before: blame a busy server once, but not twice
        else:
            self._ceiling = _Expiring(max(self._largest_served, refused * 3 // 4), now + GUESSED_SECONDS)

    def served(self, counted: int, reported: int | None, window: int | None, now: float) -> None:
        """Records a prompt that was served in full. `counted` is our count of it, and `reported` the upstream's."""
        self._largest_served = max(self._largest_served, counted)
        if counted > (self._ceiling.at(now) or counted):
            self._ceiling = _Expiring()
        window = _least(window, self._window.at(now))
        reliable = counted >= max(min(RELIABLE_PROMPT, (window or math.inf) / 4), SMALLEST_PROMPT)
        if reliable and reported and TRUNCATED_BELOW <= reported / counted <= HIGHEST_RATIO:
            self._samples.append((reported / counted, counted))
            self._calibrate()

    def _calibrate(self) -> None:
        measured = _weighted_median(self._samples)
        if len(self._samples) < 3:
            measured = min(measured, UNCONFIRMED_RATIO)
        # Thresholds move with the ratio, so it ignores noise, and falls less readily than it rises.
        if not self._ratio - 3 * RATIO_STEP <= measured <= self._ratio + RATIO_STEP / 4:
            self._ratio = max(_rounded_up(measured), 1.0)


def looks_truncated(counted: int, reported: int) -> bool:
    # A count under SMALLEST_PROMPT is a gateway's placeholder: no real window is that small.
    return SMALLEST_PROMPT <= reported < counted * TRUNCATED_BELOW and counted >= RELIABLE_PROMPT


def _weighted_median(samples: deque[tuple[float, int]]) -> float:
    ratios, sizes = zip(*sorted(samples), strict=True)
    totals = list(accumulate(sizes))
    return float(ratios[bisect_left(totals, totals[-1] / 2)])


def _rounded_up(ratio: float) -> float:
    return round(math.ceil(round(ratio / RATIO_STEP, 6)) * RATIO_STEP, 2)


def _least(*sizes: float | None) -> int | None:
    return math.ceil(min(filter(None, sizes))) if any(sizes) else None
