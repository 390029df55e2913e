import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.upstream.overflow import Overflow, attachments_allowed, overflow_in
from tests.histories import shared

TOO_LONG = "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens."
FOUND = Overflow(8192, prompt_tokens=9000)


def error(message, **fields):
    return json.dumps({"error": {"message": message, **fields}}).encode()


def event(data, name=None):
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n").encode()


def test_every_recorded_error_is_classified_and_read_rightly():
    for row in json.loads(shared("provider-errors.json").read_text()):
        found = overflow_in(row["status"], row["body"].encode())
        assert bool(found) == row["is_overflow"], row
        if found:
            assert (found.limit, found.output_tokens) == (row["limit"], row["output_tokens"]), row
            assert found.foldable == (row["kind"] != "output_reservation_too_big"), row
            if row["fidelity"] != "pattern_only_unverified":
                assert found.prompt_tokens == row["prompt_tokens"], row


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Prompt tokens (9000) exceeds context size (8192)", FOUND),
        ("The prompt is too long: 9000, model maximum context length: 8192", FOUND),
        ("prompt is too long: 9,000 tokens > 8,192 maximum", FOUND),
        ("Input length 9000 exceeds the maximum allowed input length of 8192 tokens", Overflow(8192, True, 9000)),
        ("Input tokens exceed the configured limit of 8192 tokens.", Overflow(8192, True)),
        ("Range of input length should be [1, 8192]", Overflow(8192, True)),
        ("total tokens exceeds the model's max of 4096", Overflow(4096)),
        ("too many tokens: total number of tokens in the prompt cannot exceed 4096", Overflow(4096)),
        ("Request would exceed the model's 8192-token context window", Overflow(8192)),
        ("The conversation is longer than the 128k context window of gpt-4.1", Overflow(128000)),
        (
            "The estimated number of input and maximum output tokens (8810) exceeded this model context window limit "
            "(8192)",
            Overflow(8192),
        ),
        (
            "`inputs` tokens + `max_new_tokens` must be <= 2048. Given: 3474 `inputs` tokens and 60 `max_new_tokens`",
            Overflow(2048, False, 3474, 60),
        ),
        (
            "'max_tokens' or 'max_completion_tokens' is too large: 4000. This model's maximum context length is 8192 "
            "tokens and your request has 7000 input tokens (4000 > 8192 - 7000).",
            Overflow(8192, False, 7000, 4000),
        ),
        ("tokens in request more than max tokens allowed", Overflow()),
        ("Prompt exceeds max length", Overflow()),
        ("Total tokens of image and text exceed max message tokens.", Overflow()),
        ("ValidationException: Input exceeds the max input token limit", Overflow()),
        ("context length exceeded for llama3", Overflow()),
        ("input is too long for model gpt-5.4", Overflow()),
        ("context_too_large", Overflow()),
        ("Prompt 超长", Overflow()),
    ],
)
def test_an_overflow_is_known_in_many_wordings(message, expected):
    assert overflow_in(400, error(message)) == expected


@pytest.mark.parametrize(
    "message",
    [
        "Request too large for m on tokens per minute (TPM): Limit 6000, Requested 12089, reduce your message size",
        "Input tokens exceed your daily quota of 100000 tokens",
        "This request requires more credits, or fewer max_tokens. Prompt tokens limit exceeded: 9000 > 4000",
        "max_tokens cannot exceed the configured model output limit of 16384",
        "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens for claude",
        "max_tokens is too large (14817 > 4096)",
        "max_tokens exceeds server limit (32768)",
        "Range of max_tokens should be [1, 65536]",
        "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the "
        "`context_window` for this model",
        "max_tokens must be at least 1, got 0.",
        "messages.3.content.0.image.source.base64: image exceeds 5 MB maximum: 7000000 bytes > 5242880 bytes",
        "Invalid 'input[4].call_id': string too long. Expected a string with maximum length 64",
        "Request Entity Too Large",
        "context deadline exceeded",
        "Your access token has exceeded its lifetime",
        f"[{{'type': 'missing', 'msg': 'Field required', 'input': {{'content': {TOO_LONG!r}}}}}]",
    ],
)
def test_a_look_alike_is_no_overflow(message):
    assert overflow_in(400, error(message)) is None


@pytest.mark.parametrize(
    ("message", "allowed"),
    [
        ("Too much media: 0 document pages + 101 images > 100", 100),
        ("too many images and documents: 104 + 1 > 100", 100),
        ("Exceeded maximum number of images (50) allowed in the request.", 50),
        ("At most 4 image(s) may be provided in one request.", 4),
        ("A maximum of 100 PDF pages may be provided.", 100),
        ("image dimensions exceed max allowed size for many-image requests: 2000 pixels", 199),
        ("messages.3.content.0.image.source.base64: image exceeds 5 MB maximum: 7000000 bytes > 5242880 bytes", None),
        ("Invalid 'tools': array too long. Expected an array with maximum length 128", None),
        (TOO_LONG, None),
    ],
)
def test_too_many_attachments_are_told_from_one_that_is_too_large(message, allowed):
    assert attachments_allowed(400, error(message), sent=200) == allowed
    assert allowed is None or overflow_in(400, error(message)) is None


def test_a_lower_bound_is_not_taken_for_a_count():
    message = (
        "This model's maximum context length is 8192 tokens. However, you requested 192 output tokens and your "
        "prompt contains at least 8001 input tokens, for a total of at least 8193 tokens."
    )
    assert overflow_in(400, error(message)) == Overflow(8192, output_tokens=192)


def test_no_fold_helps_where_the_output_limit_fills_the_window():
    message = "maximum context length is 8192 tokens. You requested 8199 (7 in the messages, 8192 in the completion)."
    assert not overflow_in(400, error(message)).foldable


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, TOO_LONG.encode()),
        (422, json.dumps({"detail": [{"msg": TOO_LONG}]}).encode()),
        (400, error("Provider returned error", metadata={"raw": error(TOO_LONG).decode()})),
        (500, error(f"litellm.BadRequestError: {error(TOO_LONG)!r}")),
        (200, error(TOO_LONG)),
        (200, json.dumps({"choices": [{"error": {"message": TOO_LONG}}]}).encode()),
        (200, json.dumps({"type": "error", "message": TOO_LONG}).encode()),
        (200, b": keep-alive\n\n" + event({"error": TOO_LONG})),
        (200, event({"message": TOO_LONG}, "error").replace(b"\n", b"\r\n")),
        (200, b"error: " + json.dumps({"message": TOO_LONG}).encode() + b"\n\n"),
        (
            200,
            event({"type": "response.created", "response": {"error": None}}, "response.created")
            + event({"type": "response.failed", "response": {"error": {"message": TOO_LONG}}}, "response.failed"),
        ),
    ],
)
def test_an_overflow_is_found_in_any_envelope(status, body):
    assert overflow_in(status, body) == FOUND


@pytest.mark.parametrize("said", [TOO_LONG, error(TOO_LONG).decode(), event({"error": TOO_LONG}, "error").decode()])
def test_an_answer_that_talks_of_overflow_is_none(said):
    completion = {"error": None, "choices": [{"message": {"content": said}}]}
    tool_use = {"type": "message", "content": [{"type": "tool_use", "input": {"error": said}}]}
    for body in (json.dumps(completion).encode(), json.dumps(tool_use).encode(), event(completion), said.encode()[1:9]):
        assert overflow_in(200, body) is None


def test_an_operator_can_add_a_wording():
    body = error("Eingabe zu lang (limit 4096)")
    assert overflow_in(400, body) is None
    assert overflow_in(400, body, [re.compile("Eingabe zu lang")]) == Overflow(4096)


def test_enormous_bodies_are_read_safely():
    for body in (b"[" * 10**5, b"9" * 10**6, b" " * 10**6, error("input tokens " * 10**5), b"data:\n" * 10**4):
        assert overflow_in(400, body) is None


WORDS = st.lists(st.sampled_from([*TOO_LONG.split(), "9" * 30, "0", "\ud83d", "\0", "٣٣٣٣", "exceeds", "k"])).map(
    " ".join
)
KEYS = st.sampled_from(["error", "message", "response", "choices", "type", "n_ctx"])
JSON = st.recursive(st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from([200, 400]), st.binary() | JSON.map(event) | WORDS.map(error))
def test_any_body_gives_a_usable_limit_or_none(status, body):
    found = overflow_in(status, body)
    assert found is None or found.limit is None or 128 <= found.limit < 10**13
