"""Text that a client sends inside a document or a search result can be found once it is folded."""

import pytest

from foldline.compaction.recall.passages import passages_of_message
from tests.histories import read, user

TARIFF = "The night tariff is 12."
BLOCKS = [{"type": "text", "text": TARIFF}]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": TARIFF}},
        {"type": "document", "source": {"type": "content", "content": BLOCKS}},
        {"type": "search_result", "source": "https://example.com", "title": "Fares", "content": BLOCKS},
    ],
)
def test_it_is_a_passage_but_not_the_persons_words(part):
    conversation = read([user([part, {"type": "text", "text": "Read this."}])])
    assert [passage.speaker for passage in passages_of_message(conversation, 0) if TARIFF in passage.text] == [None]


def test_the_bytes_of_a_file_are_no_passage():
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"}}
    assert not any("JVBER" in passage.text for passage in passages_of_message(read([user([pdf])]), 0))
