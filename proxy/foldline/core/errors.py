"""Every error that Foldline raises on purpose.

FoldlineError
    InputError          a setting, flag or file is wrong; a command prints it in one line
    StoreError          the store is down, slow or full; requests go on without it
    Refusal             Foldline itself answers a request with an error
        UpstreamError   the upstream is down, silent, or broke off
"""


class FoldlineError(Exception):
    pass


class InputError(FoldlineError):
    pass


class StoreError(FoldlineError):
    pass


class Refusal(FoldlineError):
    def __init__(self, message: str, *, status: int = 400, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param


class UpstreamError(Refusal):
    pass
