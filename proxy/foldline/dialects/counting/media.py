"""What images, sound, video and files take up. Only the header and the length of their base64 are read.

Each function takes base64, a data URL, or anything else for data that the request does not hold. A model of no known
family is counted as OpenAI's newer ones are.
"""

import base64
import re
import struct
from math import ceil

from foldline.core.providers import Area, Crops, Patches, Tiles, model_traits

UNKNOWN_IMAGE = 1024, 1024  # pixels
UNKNOWN_SECONDS = 60
LONGEST_VIDEO = 6 * 3600  # seconds; a recording that was never closed states a far longer duration
HEADER = 1 << 18  # characters; a JPEG's size comes after its thumbnail and colour profile
PAGE_BYTES = 50_000  # for a PDF whose page tree is compressed
LONGEST_SCHEME = 8  # characters of a URL up to its colon
SEAL_BYTES = 600  # what encryption adds to a text
LONGEST_PREAMBLE = 256  # characters of a data URL up to its comma
WAV_HEADER = 64  # characters; it states the bytes of one second
COMPRESSED_AUDIO_RATE = 16_000  # bytes a second, which is 128 kbit/s
BYTES_PER_CHARACTER = 3 / 4  # of base64
BYTES_PER_TOKEN = 4  # of ordinary text

# The providers' published rules for images, in pixels. `core/providers.py` says which model has which.
PIXELS_PER_TOKEN = 750
CROP_EDGE = 768
TILE_EDGE = 512
TILED_LONG_EDGE = 2048
TILED_SHORT_EDGE = 768
PATCH_EDGE = 32
PATCHES_BY_DETAIL = {"low": 256, "high": 2500}  # the most patches, where a request asks for that detail

_PAGE = re.compile(rb"/Type\s{0,8}/Page\b")


def image_tokens(data: str, detail: str, model: str) -> int:
    width, height = _image_size(_decoded(data, HEADER)) or UNKNOWN_IMAGE
    match model_traits(model).images:
        case Area(edge, most):
            scale = min(edge / max(width, height), 1)
            return min(ceil(width * height * scale**2 / PIXELS_PER_TOKEN), most)
        case Crops(tokens, most):
            return tokens * min(_squares(width, height, CROP_EDGE), most)
        case Tiles(base, tokens):
            if detail == "low":
                return base
            scale = min(TILED_LONG_EDGE / max(width, height), TILED_SHORT_EDGE / min(width, height), 1)
            return base + tokens * _squares(width * scale, height * scale, TILE_EDGE)
        case Patches(tokens, most):
            patches = min(_squares(width, height, PATCH_EDGE), PATCHES_BY_DETAIL.get(detail, most))
            return ceil(patches * tokens)


def _squares(width: float, height: float, edge: int) -> int:
    """How many squares of this edge cover an image."""
    return ceil(width / edge) * ceil(height / edge)


def audio_tokens(data: str, model: str) -> int:
    header = _decoded(data, WAV_HEADER)
    seconds: float = UNKNOWN_SECONDS
    if header:
        stated_rate = int.from_bytes(header[28:32], "little") if header.startswith(b"RIFF") else 0
        seconds = len(data) * BYTES_PER_CHARACTER / (stated_rate or COMPRESSED_AUDIO_RATE)
    return ceil(seconds * model_traits(model).audio_second)


def file_tokens(data: str, model: str) -> int:
    """A PDF is read as the text and a picture of each page."""
    content = _decoded(data, len(data))
    if data.startswith("data:text/"):
        return len(content) // BYTES_PER_TOKEN
    pages = len(_PAGE.findall(content)) or len(content) // PAGE_BYTES + 1
    return pages * model_traits(model).pdf_page


def video_tokens(data: str, model: str) -> int:
    """By its duration where the model's rate is published. Other servers choose how many frames to read."""
    rate = model_traits(model).video_second
    seconds = _mp4_seconds(_decoded(data, len(data))) if rate else None
    if seconds is None:
        return image_tokens("", "", model)
    return ceil(seconds * rate)


def is_inline(data: str) -> bool:
    """Whether this is the data itself, and not the address of it."""
    return data.startswith("data:") or (bool(data) and ":" not in data[:LONGEST_SCHEME])


def is_image(data: str) -> bool:
    return _image_size(_decoded(data, HEADER)) is not None


def is_pdf(data: str) -> bool:
    return data.startswith(("data:application/pdf", "JVBERi"))  # the latter is "%PDF" in base64


def sealed_tokens(data: str) -> int:
    """The tokens of a text that the provider has encrypted, such as reasoning."""
    text_bytes = int(len(data) * BYTES_PER_CHARACTER) - SEAL_BYTES
    return max(text_bytes, 0) // BYTES_PER_TOKEN


def _decoded(data: str, most: int) -> bytes:
    if not is_inline(data):
        return b""
    start = data.find(",", 0, LONGEST_PREAMBLE) + 1
    try:
        return base64.b64decode(data[start : start + most] + "==")
    except ValueError:
        return b""


def _image_size(header: bytes) -> tuple[int, int] | None:
    """The width and height, from where each format's specification puts them."""

    def little(start: int, length: int) -> int:
        return int.from_bytes(header[start : start + length], "little")

    fourteen_bits = 0x3FFF
    size = 0, 0
    if header.startswith(b"\x89PNG"):
        size = int.from_bytes(header[16:20]), int.from_bytes(header[20:24])
    elif header.startswith(b"\xff\xd8"):
        size = _jpeg_size(header)
    elif header.startswith(b"GIF8"):
        size = little(6, 2), little(8, 2)
    elif header[8:16] == b"WEBPVP8 ":
        size = little(26, 2) & fourteen_bits, little(28, 2) & fourteen_bits
    elif header[8:16] == b"WEBPVP8L":
        packed = little(21, 4)
        size = (packed & fourteen_bits) + 1, (packed >> 14 & fourteen_bits) + 1
    elif header[8:16] == b"WEBPVP8X":
        size = little(24, 3) + 1, little(27, 3) + 1
    return size if all(size) else None


def _jpeg_size(header: bytes) -> tuple[int, int]:
    at = 2
    while at + 9 <= len(header) and header[at] == 0xFF:
        if header[at + 1] in (0xC0, 0xC1, 0xC2):  # the start of the frame
            return int.from_bytes(header[at + 7 : at + 9]), int.from_bytes(header[at + 5 : at + 7])
        at += 2 + int.from_bytes(header[at + 2 : at + 4])
    return 0, 0


def _mp4_seconds(content: bytes) -> float | None:
    """The duration that the movie header of an MP4 or QuickTime file states."""
    movie = content.find(b"moov")
    start = content.find(b"mvhd", movie, movie + 256)
    if movie < 0 or start < 0:
        return None
    layout = ">24xIQ" if content[start + 4 : start + 5] == b"\x01" else ">16xII"  # version 1 has times of 64 bits
    if start + struct.calcsize(layout) > len(content):
        return None
    ticks_per_second, ticks = struct.unpack_from(layout, content, start)
    if not ticks_per_second or not 0 < ticks / ticks_per_second <= LONGEST_VIDEO:
        return None
    return float(ticks / ticks_per_second)
