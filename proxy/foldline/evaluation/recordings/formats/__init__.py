"""One reader for each format. A new format is a module here and a line in `FORMATS`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.formats import chatgpt, claude_ai, claude_code, cline, codex, open_webui, sharegpt
from foldline.evaluation.recordings.formats import requests as api_requests
from foldline.evaluation.recordings.recording import Recording


class Format(NamedTuple):
    recognises: Callable[[JsonFile], bool]
    read: Callable[[JsonFile], Iterable[Recording]]
    appended: bool = False  # it is written line by line while the client runs, so a crash may have cut a line


REQUESTS = Format(api_requests.recognises, api_requests.read)

# The first that recognises a file reads it.
FORMATS = (
    Format(claude_code.recognises, claude_code.read, appended=True),
    Format(codex.recognises, codex.read, appended=True),
    Format(cline.recognises, cline.read),
    Format(chatgpt.recognises, chatgpt.read),
    Format(claude_ai.recognises, claude_ai.read),
    Format(open_webui.recognises, open_webui.read),
    Format(sharegpt.recognises, sharegpt.read),
    REQUESTS,
)
