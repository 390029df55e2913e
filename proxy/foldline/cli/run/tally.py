"""Adds up what Foldline did during one run, and words the run's last lines."""

from foldline.config.settings import Settings
from foldline.reports.advice import advice_for
from foldline.reports.counting.accounts import Accounts
from foldline.reports.counting.figures import figures_of
from foldline.reports.counting.sums import Sums, add_up
from foldline.reports.events import Event, Observer, Turn
from foldline.reports.explanations import counted, saving


class Tally:
    def __init__(self) -> None:
        self._sums: list[Sums] = []
        self._largest = (0, 0)  # the agent's largest request, and the size at which it was forwarded

    def observer(self, settings: Settings) -> Observer:
        """For one proxy. Each has a thread of its own, and so its own `Accounts`."""
        accounts = Accounts(settings)

        def observe(event: Event) -> None:
            self._sums.append(accounts.sums(event))
            if isinstance(event, Turn) and event.command is None and event.action != "shadow":
                self._largest = max(self._largest, (event.before, event.after))

        return observe

    def last_lines(self) -> list[str]:
        sums = add_up(self._sums)
        figures = figures_of(sums)
        if not figures.requests:
            return ["Foldline: no request to a model came through."]
        folds = f"Foldline: {counted(figures.folds, 'fold')} in {counted(figures.requests, 'request')}."
        received, forwarded = self._largest
        if forwarded < received:
            folds += f" The largest had {received:,} tokens, and was sent as {forwarded:,}."
        return [folds, saving(figures), *(f"{advice.problem} {advice.remedy}" for advice in advice_for(sums))]
