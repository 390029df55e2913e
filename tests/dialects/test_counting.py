import base64
import io
import json
import struct
import wave

import pytest

from foldline.core.checkpoint import RESULT_FRAMING_TOKENS
from foldline.core.tokens import counter
from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.dialects.counting import media
from foldline.dialects.responses import responses
from foldline.dialects.table import DIALECTS
from tests.dialects.formats import FORMATS
from tests.dialects.reading import messages_of, read
from tests.histories import assistant, big, calls, result, system, tool_loop, user

each_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)


def encoded(data):
    return base64.b64encode(data).decode()


def png(width, height, padding=0):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + b"\x17" * padding


def size(dialect, history, **fields):
    return read(dialect, FORMATS[dialect.NAME].convert({"messages": history, **fields})).conversation.tokens


@pytest.mark.parametrize(
    "header",
    [
        png(640, 320),
        b"GIF89a" + struct.pack("<HH", 640, 320),
        b"\xff\xd8\xff\xe1" + struct.pack(">H", 60_002) + bytes(60_000) + b"\xff\xc2\0\x11\x08\x01\x40\x02\x80\x03",
        b"RIFF\0\0\0\0WEBPVP8 " + bytes(10) + struct.pack("<HH", 640, 320),
        b"RIFF\0\0\0\0WEBPVP8L" + bytes(5) + struct.pack("<I", 639 | 319 << 14),
        b"RIFF\0\0\0\0WEBPVP8X" + bytes(8) + (639).to_bytes(3, "little") + (319).to_bytes(3, "little"),
    ],
    ids=["png", "gif", "jpeg", "lossy webp", "lossless webp", "extended webp"],
)
def test_an_image_is_sized_from_its_header(header):
    assert media.image_tokens(f"data:image/x;base64,{encoded(header)}", "", "gpt-5.4") == 20 * 10 * 1.2


@pytest.mark.parametrize(
    ("model", "detail", "tokens"),
    [
        ("gpt-4o", "", 85 + 6 * 170),
        ("gpt-4o", "low", 85),
        ("gpt-5", "", 70 + 6 * 140),
        ("gpt-5.4", "", 3000),
        ("gpt-5.6", "", 125 * 63 * 1.2),
        ("gpt-5.6", "high", 3000),
        ("claude-sonnet-4-5-20250929", "", 1600),
        ("claude-sonnet-4-20250514", "", 1600),
        ("claude-opus-4-7", "", 4424),
        ("claude-sonnet-5", "", 4424),
        ("gemini-2.5-pro", "", 16 * 258),
    ],
)
def test_an_image_is_counted_by_the_rule_of_its_model(model, detail, tokens):
    assert media.image_tokens(encoded(png(4000, 2000)), detail, model) == pytest.approx(tokens, rel=0.01)


@each_dialect
def test_the_bytes_of_an_image_count_for_nothing(dialect):
    def shown(padding):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(png(800, 600, padding))}"}}
        return size(dialect, [user([image])])

    assert 500 < shown(0) == shown(2_000_000) < 700


def test_an_image_inside_an_unknown_item_is_counted_by_its_size():
    drawn = {"type": "image_generation_call", "id": "ig_1", "result": encoded(png(320, 320, 1_000_000))}
    assert messages_of(responses, [drawn])[0].tokens < 200


def test_sound_is_counted_by_its_length():
    with wave.open(data := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(bytes(2 * 16_000 * 30))
    part = {"type": "input_audio", "input_audio": {"data": encoded(data.getvalue()), "format": "wav"}}
    assert messages_of(chat, [user([part])])[0].tokens == pytest.approx(300, abs=8)


def test_a_pdf_is_counted_by_its_pages_and_a_text_document_by_its_text():
    pdf = encoded(b"%PDF-1.4 /Type /Pages " + b"<< /Type /Page >>" * 7 + bytes(900_000))
    for dialect, part, tokens in [
        (chat, {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{pdf}"}}, 7000),
        (responses, {"type": "input_file", "file_data": pdf}, 7000),
        (messages, {"type": "document", "source": {"type": "base64", "data": pdf}}, 7000),
        (messages, {"type": "document", "source": {"type": "text", "data": big(5000)}}, counter("")(big(5000))),
    ]:
        assert messages_of(dialect, [user([part])])[0].tokens == pytest.approx(tokens, abs=30)


@each_dialect
def test_a_conversation_has_about_one_size_in_every_dialect(dialect):
    history = [system(big(300)), user(), *tool_loop(10), assistant(), user()]
    assert size(dialect, history) == pytest.approx(size(chat, history), rel=0.01)


@each_dialect
def test_tools_take_up_room(dialect):
    tool = {"name": "read", "description": big(500), "parameters": {"properties": {"path": {"description": big(500)}}}}
    added = size(dialect, [user()], tools=[{"type": "function", "function": tool}]) - size(dialect, [user()])
    assert added == pytest.approx(2 * counter("")(big(500)), rel=0.15)


@each_dialect
def test_a_result_is_framed_by_no_more_than_a_replaced_one_is_taken_to_be(dialect):
    history = [user(), calls("a_tool_with_a_very_long_name_indeed"), result("") | {"name": "a_very_long_name" * 9}]
    conversation = read(dialect, FORMATS[dialect.NAME].convert({"messages": history})).conversation
    assert conversation.messages[-1].tokens <= RESULT_FRAMING_TOKENS


def test_reasoning_takes_up_room_but_is_no_part_of_a_hash():
    plain = read(chat, {"messages": [user(), assistant()]}).conversation
    thought = read(chat, {"messages": [user(), assistant(reasoning_content=big(900))]}).conversation
    assert thought.tokens - plain.tokens == counter("")(big(900))
    assert thought.hashes == plain.hashes


@pytest.mark.parametrize(
    "header",
    [bytes(12) + struct.pack(">II", 600, 18_000), b"\x01" + bytes(19) + struct.pack(">IQ", 600, 18_000)],
    ids=["32 bits", "64 bits"],
)
def test_a_video_is_counted_by_its_duration_where_the_rate_is_published(header):
    film = encoded(b"\0\0\0\x18ftypmp42" + bytes(500_000) + b"moov\0\0\0\x6cmvhd" + header)
    assert media.video_tokens(film, "gemini-2.5-pro") == 30 * 290
    assert media.video_tokens(film, "qwen3-vl") == media.image_tokens("", "", "qwen3-vl")


def functions(count, **fields):
    schema = {"type": "object", "properties": {"key": {"type": "string", "description": big(400)}}}
    return [
        {"type": "function", "name": f"tool_{n}", "description": "Finds one.", "parameters": schema, **fields}
        for n in range(count)
    ]


def test_openai_shows_only_the_heading_of_a_deferred_function_and_of_a_deferred_namespace():
    def tokens(tools):
        return read(responses, {"input": [user()], "tools": tools}).conversation.tool_tokens

    def namespace(members):
        return [{"type": "namespace", "name": "crm", "description": "Customers.", "tools": members}]

    assert tokens(namespace(functions(200, defer_loading=True))) < 40
    assert 200 * 5 < tokens(functions(200, defer_loading=True)) < 200 * 12
    assert tokens(namespace(functions(20))) == pytest.approx(tokens(functions(20)), abs=20)


@pytest.mark.parametrize("kind", ["tool_search_output", "additional_tools"])
def test_a_function_that_an_item_loads_counts_in_full(kind):
    item = {"type": kind, "tools": functions(10, defer_loading=True)}
    declared = read(responses, {"input": [user()], "tools": functions(10)}).conversation.tool_tokens
    assert messages_of(responses, [user(), item])[1].tokens == pytest.approx(declared, abs=40)


REFERENCE = {"type": "tool_reference", "tool_name": "tool_1"}


@pytest.mark.parametrize(
    "loading",
    [
        user([{"type": "tool_result", "tool_use_id": "t", "content": [REFERENCE]}]),
        assistant(
            [{"type": "tool_search_tool_result", "tool_use_id": "s", "content": {"tool_references": [REFERENCE]}}]
        ),
        system([{"type": "tool_addition", "tool": {"type": "tool_reference", "name": "tool_1"}}]),
    ],
    ids=["a result", "a hosted search", "an addition"],
)
def test_anthropics_deferred_tool_counts_once_from_when_it_is_loaded(loading):
    tools = [
        {"name": f"tool_{n}", "description": big(900), "input_schema": {}, "defer_loading": True} for n in range(9)
    ]

    def tokens(*history):
        return read(messages, {"messages": [user(), *history], "tools": tools}).conversation.tool_tokens

    assert tokens() < 30
    assert tokens(loading) == tokens(loading, loading) == pytest.approx(counter("")(big(900)), rel=0.2)


def test_a_model_that_is_not_openais_is_taken_to_read_the_json_of_its_tools():
    fields = {f"field_{n}": {"type": "string"} for n in range(200)}
    tools = [{"type": "function", "function": {"name": "save", "parameters": {"properties": fields}}}]

    def tokens(model):
        return read(chat, {"model": model, "messages": [user()], "tools": tools}).conversation.tool_tokens

    assert tokens("qwen3") == pytest.approx(counter("")(json.dumps(tools, separators=(",", ":"))), abs=25)
    assert tokens("gpt-4o") < 0.9 * tokens("qwen3")
