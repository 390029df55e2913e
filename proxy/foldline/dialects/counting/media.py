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

_PAGE = re.compile(rb"/Type\s{0,8}/Page\b")


def image_tokens(data: str, detail: str, model: str) -> int:
    width, height = _image_size(_decoded(data, HEADER)) or UNKNOWN_IMAGE
    match model_traits(model).images:
        case Area(edge, most):
            return min(ceil(width * height * min(edge / max(width, height), 1) ** 2 / 750), most)
        case Crops(tokens, most):
            return tokens * min(ceil(width / 768) * ceil(height / 768), most)
        case Tiles(base, tokens):
            scale = min(2048 / max(width, height), 768 / min(width, height), 1)
            return base + (0 if detail == "low" else tokens * ceil(width * scale / 512) * ceil(height * scale / 512))
        case Patches(each, most):
            most = {"low": 256, "high": 2500}.get(detail, most)
            return ceil(min(ceil(width / 32) * ceil(height / 32), most) * each)


def audio_tokens(data: str, model: str) -> int:
    header = _decoded(data, 64)
    rate = int.from_bytes(header[28:32], "little") if header.startswith(b"RIFF") else 0
    seconds = len(data) * 3 / 4 / (rate or 16_000) if header else UNKNOWN_SECONDS  # 128 kbit/s, if it is compressed
    return ceil(seconds * model_traits(model).audio_second)


def file_tokens(data: str, model: str) -> int:
    """A PDF is read as the text and a picture of each page."""
    content = _decoded(data, len(data))
    if data.startswith("data:text/"):
        return len(content) // 4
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
    return max(len(data) * 3 // 4 - SEAL_BYTES, 0) // 4


def _decoded(data: str, most: int) -> bytes:
    if not is_inline(data):
        return b""
    start = data.find(",", 0, 256) + 1
    try:
        return base64.b64decode(data[start : start + most] + "==")
    except ValueError:
        return b""


def _image_size(header: bytes) -> tuple[int, int] | None:
    def little(start: int, length: int) -> int:
        return int.from_bytes(header[start : start + length], "little")

    size = 0, 0
    if header.startswith(b"\x89PNG"):
        size = int.from_bytes(header[16:20]), int.from_bytes(header[20:24])
    elif header.startswith(b"\xff\xd8"):
        size = _jpeg_size(header)
    elif header.startswith(b"GIF8"):
        size = little(6, 2), little(8, 2)
    elif header[8:16] == b"WEBPVP8 ":
        size = little(26, 2) & 0x3FFF, little(28, 2) & 0x3FFF
    elif header[8:16] == b"WEBPVP8L":
        size = (little(21, 4) & 0x3FFF) + 1, (little(21, 4) >> 14 & 0x3FFF) + 1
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
