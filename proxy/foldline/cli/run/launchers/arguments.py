"""An agent's command line. A flag's value follows it or an `=`, and what comes after `--` is never a flag."""

from collections.abc import Iterator
from typing import Self


class Arguments(tuple[str, ...]):
    def flag(self, *names: str) -> str | None:
        """The first of these flags that was given."""
        given = {word.partition("=")[0] for word in self[: self._end]}
        return next((name for name in names if name in given), None)

    def values(self, *names: str) -> list[str]:
        return [value for _, value in self._options(names)]

    def value(self, *names: str) -> str | None:
        return next(reversed(self.values(*names)), None)

    def without(self, *names: str) -> Self:
        dropped: set[int] = set()
        for positions, _ in self._options(names):
            dropped.update(positions)
        return type(self)(word for position, word in enumerate(self) if position not in dropped)

    def plus(self, *flags: str) -> Self:
        """The flags go last, where they overrule the user's."""
        return type(self)((*self[: self._end], *flags, *self[self._end :]))

    @property
    def _end(self) -> int:
        return self.index("--") if "--" in self else len(self)

    def _options(self, names: tuple[str, ...]) -> Iterator[tuple[range, str]]:
        """Each use of these flags: the positions of its words, and its value."""
        for position, word in enumerate(self[: self._end]):
            name, joined, value = word.partition("=")
            if name in names and joined:
                yield range(position, position + 1), value
            elif name in names and position + 1 < self._end:
                yield range(position, position + 2), self[position + 1]
