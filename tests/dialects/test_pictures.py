import json

import pytest

from tests.dialects.formats import FORMATS
from tests.histories import assistant, big, chat, user

URL = "https://pictures.test/receipt.png"
SENT = [user([{"type": "text", "text": "From lunch."}, {"type": "image_url", "image_url": {"url": URL}}])]
FOLDED = [*chat(2), *SENT, assistant("A receipt from the Marlowe."), *chat(40, 600)]


def pictures(provider):
    return json.dumps(provider.seen[-1].body).count(URL)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("question", ["What was the total on the Marlowe receipt?", "Look at the photo again."])
def test_a_question_about_an_old_picture_brings_it_back_once_and_it_stays(through, provider, name, question):
    provider.window = 20_000
    post, format, history = through(name), FORMATS[name], [*FOLDED, user(question)]
    post(format.convert({"messages": [*FOLDED, user()]})).raise_for_status()
    assert pictures(provider) == 0
    post(format.convert({"messages": history})).raise_for_status()
    asked = format.prompt(provider.seen[-1].body)
    assert URL in json.dumps(asked[-1])
    assert asked[-1]["content"][-1]["text"] == question
    post(format.convert({"messages": [*history, assistant(), user(question)]})).raise_for_status()
    assert format.prompt(provider.seen[-1].body)[: len(asked)] == asked
    assert pictures(provider) == 1


def test_a_picture_that_does_not_fit_is_only_mentioned(through, provider):
    provider.window = 3000
    through("chat")({"messages": [*FOLDED, user("Look at the photo again.")]}).raise_for_status()
    assert "#5 user> [with a picture or file] From lunch." in provider.seen[-1].body["messages"][-1]["content"]
    assert pictures(provider) == 0


CONTRACT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": big(1500)}}
RECEIPT = {"type": "image", "source": {"type": "url", "url": URL}}


@pytest.mark.parametrize("attachments", [[CONTRACT], [CONTRACT, RECEIPT]], ids=["alone", "beside a picture"])
def test_a_document_is_not_shown_again_and_takes_no_room(through, provider, attachments):
    provider.window = 20_000
    post = through("messages")

    def overcount(parts):
        """How many more tokens Foldline counts than the provider, when asked about a message with these parts."""
        body = FORMATS["messages"].convert({"messages": [*FOLDED, user("What did the Marlowe want for lunch?")]})
        body["messages"][4]["content"] = [{"type": "text", "text": "From lunch at the Marlowe."}, *parts]
        response = post(body).raise_for_status()
        assert pictures(provider) == parts.count(RECEIPT)
        return int(response.headers["x-compaction-tokens-after"]) - provider.seen[-1].size

    assert overcount(attachments) == pytest.approx(overcount(attachments[1:]), abs=50)
