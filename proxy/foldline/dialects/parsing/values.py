"""The limit on how many JSON values a body has, checked before it is parsed.

The parser holds the GIL, and three bytes of `[],` become sixty in memory. So a body within its size could stop every
stream for seconds, and take gigabytes.
"""

from foldline.core.errors import Refusal

SLICE = 1 << 16  # bytes; other threads can run between two


def refuse_too_many_values(body: bytes, most: int, start: int = 0) -> None:
    """Of those from `start` on, which must not be inside a string."""
    slices = range(start, len(body), SLICE)
    if len(body) - start <= most or sum(_marks(body[at : at + SLICE]) for at in slices) <= most:
        return
    values, in_string, escape = 0, False, b""
    for at in slices:
        plain = (escape + body[at : at + SLICE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        between_quotes = plain.split(b'"')
        values += _marks(b"".join(between_quotes[in_string::2]))
        if values > most:
            cause = f"The body has more than {most} JSON values (limits.values)."
            raise Refusal(cause, code="context_length_exceeded")
        in_string ^= len(between_quotes) % 2 == 0
        escape = b"\\" * plain.endswith(b"\\")


def _marks(data: bytes) -> int:
    """Every value but the outermost follows one of these."""
    return len(data) - len(data.translate(None, b",[{"))
