"""Our counts against the `prompt_tokens` that OpenAI reported for recorded requests."""

import json

from foldline.dialects import chat
from tests.dialects.reading import read
from tests.histories import shared


def test_nine_in_ten_requests_are_counted_within_5_percent_or_16_tokens():
    records = map(json.loads, shared("token-counts.jsonl").read_text().splitlines())
    plain = [record for record in records if not {"image", "file"} & set(record["features"])]
    counts = [(read(chat, record["request"]).conversation.tokens, record["prompt_tokens"]) for record in plain]
    missed = [(ours, theirs) for ours, theirs in counts if abs(ours - theirs) > max(theirs * 0.05, 16)]
    print(f"{len(counts) - len(missed)} of {len(counts)} are within the margin; missed: {missed}")
    assert len(counts) > 100
    assert len(missed) <= len(counts) / 10
