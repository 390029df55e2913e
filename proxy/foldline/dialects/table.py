"""Every API that Foldline compacts. The server makes its routes from this."""

from foldline.dialects import chat, messages, responses
from foldline.dialects.dialect import Dialect

DIALECTS: tuple[Dialect, ...] = (chat, responses, messages)
