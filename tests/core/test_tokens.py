import base64
import hashlib

import pytest
from tiktoken_ext import openai_public

from foldline.core.tokens import PIECES, counter, read_vocabulary


@pytest.mark.parametrize("name", PIECES)
def test_the_pattern_and_the_vocabulary_are_those_that_tiktoken_would_download(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: expected_hash)
    theirs = getattr(openai_public, name)()
    file = b"".join(b"%b %d\n" % (base64.b64encode(token), rank) for token, rank in read_vocabulary(name).items())
    assert "|".join(PIECES[name]) == theirs["pat_str"]
    assert hashlib.sha256(file).hexdigest() == theirs["mergeable_ranks"]


def test_a_special_token_is_ordinary_text():
    assert counter("gpt-4o")("<|endoftext|>") == 7


def test_a_very_long_run_of_one_character_is_counted():
    assert counter("gpt-4o")("a" * 1_000_000) == 125_000
