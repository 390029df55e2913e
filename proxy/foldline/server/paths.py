"""Which paths are a provider's, and what each of those asks for."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from foldline.core.errors import Refusal
from foldline.dialects import chat
from foldline.dialects.dialect import Dialect
from foldline.dialects.table import DIALECTS
from foldline.gateway import dry_runs
from foldline.upstream.client import AZURE_PATHS, DEPLOYMENT, escaped

PREVIEW = "/foldline/preview"
_DIALECTS = {dialect.PATH: dialect for dialect in DIALECTS}
_AZURE_PREFIX = re.compile(rf"^(?:{DEPLOYMENT.pattern}|/openai(/v1)?)")


class Place(NamedTuple):
    path: str  # below the upstream's base URL, escaped
    dialect: Dialect  # that of its errors too
    compacted: bool  # if it is posted to
    dry_run: dry_runs.Handler | None  # likewise
    preview: bool
    escapes: bool  # from the base URL

    def check(self, method: str) -> None:
        if self.escapes:
            raise Refusal("A path cannot leave the upstream's base URL.", status=404, code="not_found")
        if self.preview and not (self.dry_run and method == "POST"):
            raise Refusal(f"POST a request to {PREVIEW}, or to it and an API's path.", status=404, code="not_found")


@lru_cache(64)
def place_of(raw_path: bytes) -> Place | None:
    path = re.sub("^/+", "/", escaped(raw_path))
    if path.startswith("/v1/"):
        path = re.sub("^(/v1/*(?=/))+", "", path)  # Anthropic's SDK adds a /v1 of its own to a base URL that has one
    elif not path.startswith((AZURE_PATHS, PREVIEW, *_DIALECTS)):
        return None
    route = _AZURE_PREFIX.sub("", path).rstrip("/")
    api = route.removeprefix(PREVIEW)
    preview = api != route
    return Place(
        path,
        next((dialect for start, dialect in _DIALECTS.items() if api.startswith(start)), chat),
        compacted=route in _DIALECTS,
        dry_run=dry_runs.preview if preview and api in ("", *_DIALECTS) else dry_runs.ROUTES.get(route),
        preview=preview,
        escapes=".." in re.split(r"[/\\]", unquote(path)),
    )
