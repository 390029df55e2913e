"""Every API that Foldline compacts. The server makes its routes from this."""

from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.dialects.dialect import Dialect
from foldline.dialects.responses import responses

DIALECTS: tuple[Dialect, ...] = (chat, responses, messages)
