"""What a part takes up that is neither text nor thinking: a picture, a film, a search result, or an unknown kind.

Data is never counted by its bytes. Where the request does not show a part's size, the part gets a small guess and is
marked `unsized`, so that it stays in the prompt until the provider's usage or refusal shows that it is too large.
"""

import re
from typing import NamedTuple

from foldline.core.tokens import counter
from foldline.dialects import wire
from foldline.dialects.counting import media, schemas
from foldline.dialects.wire import Json

IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
SOUNDS = ("audio", "audio_url", "input_audio")
VIDEOS = ("video", "video_url", "input_video")
FILES = ("file", "input_file", "document")
MEDIA = (*IMAGES, *SOUNDS, *VIDEOS, *FILES)
VALUE_FRAMING = 2  # tokens for the name and the punctuation around one value of a structured part

_DATA_FIELDS = ("data", "file_data", "url", "image_url", "audio_url", "video_url", "video", "audio")
# A data URL, or base64 in one line or in the wrapped lines of MIME.
_ENCODED_DATA = re.compile(r"data:[^,]{0,100};base64,|[\w+/=-]{200}|(?:[\w+/]{64,76}\r?\n){3}", re.ASCII)


class Size(NamedTuple):
    tokens: int
    unsized: bool = False  # `tokens` is only a guess


def size_of(part: Json, model: str) -> Size:
    """Media are counted by their own rules wherever in the part they lie, and its other values as text."""
    tokens = 0
    unsized = False
    pending: list[tuple[str, object]] = [("", part)]
    while pending:
        name, value = pending.pop()
        size = _size_as_a_whole(name, value, model)
        if size is not None:
            tokens += size.tokens
            unsized = unsized or size.unsized
        elif isinstance(value, dict):
            pending.extend(value.items())
        elif isinstance(value, list):
            pending.extend((name, item) for item in value)
    return Size(tokens, unsized)


def _size_as_a_whole(name: str, value: object, model: str) -> Size | None:
    """The size of the value of the field `name`. None if its members have to be counted one by one."""
    if isinstance(value, dict):
        return _media_size(value, model)
    if isinstance(value, list):
        if name == "tools":
            return Size(schemas.loaded_tokens(wire.mappings(value), model))
        if value and isinstance(value[0], int | float):  # an embedding, or samples of sound
            return Size(VALUE_FRAMING, unsized=True)
        return None
    text = wire.text(value)
    if _ENCODED_DATA.match(text):
        return _data_size(name, text, model)
    return Size(VALUE_FRAMING + counter(model)(text))


def _media_size(part: Json, model: str) -> Size | None:
    kind = wire.text(part.get("type"))
    if kind not in MEDIA:
        return None
    source = wire.mapping(part.get("source") or part.get(kind)) or part
    data = next((source[name] for name in _DATA_FIELDS if wire.text(source.get(name))), "")
    is_elsewhere = not media.is_inline(data)
    if kind in IMAGES:
        return Size(media.image_tokens(data, wire.text(source.get("detail")), model), is_elsewhere)
    if kind in SOUNDS:
        return Size(media.audio_tokens(data, model), is_elsewhere)
    if kind in VIDEOS:
        return Size(media.video_tokens(data, model), unsized=True)
    if source.get("type") in ("text", "content"):  # a document that is given as its text
        return None
    if is_elsewhere or media.is_pdf(data) or data.startswith("data:text/"):
        return Size(media.file_tokens(data, model), is_elsewhere)
    return _data_size("", data, model)


def _data_size(name: str, data: str, model: str) -> Size:
    """The size of encoded data whose part does not say what it is. Its header or its field's name may."""
    if media.is_image(data):
        return Size(media.image_tokens(data, "", model))
    if media.is_pdf(data):
        return Size(media.file_tokens(data, model))
    if data.startswith("data:audio/"):
        return Size(media.audio_tokens(data, model))
    if data.startswith("data:video/"):
        return Size(media.video_tokens(data, model), unsized=True)
    if name.startswith("encrypted_") or name == "signature":
        return Size(media.sealed_tokens(data))
    return Size(VALUE_FRAMING, unsized=True)
