"""A checkpoint that proves too large is replaced in the store, and not only for the request that found it out."""

from tests.histories import assistant, chat, system, user
from tests.standin import action, size_of

LONG = [system(), *chat(60, 50), user("And now?")]


def test_a_deeper_fold_of_the_same_history_replaces_the_first_on_every_replica(start, standin):
    client = start()
    assert action(client.chat(LONG)) == "compacted"
    # Each deeper fold covers one more message while there is one. After that it has the same key as the last.
    for _ in range(2):
        standin.window = size_of(standin.turns[-1].messages) - 1
        assert action(client.chat(LONG)) == "recovered"
    deepest, overflows = standin.turns[-1].messages, standin.overflows

    assert action(start().chat([*LONG, assistant(), user()])) == "reused"
    assert standin.turns[-1].messages == [*deepest, assistant(), user()]
    assert standin.overflows == overflows


def test_a_deeper_fold_replaces_the_first_while_the_store_is_down(start, standin, redis):
    client = start(store=redis.url)
    redis.kill()
    assert action(client.chat(LONG)) == "compacted"
    for _ in range(2):
        standin.window = size_of(standin.turns[-1].messages) - 1
        assert action(client.chat(LONG)) == "recovered"
    deepest = standin.turns[-1].messages

    assert action(client.chat([*LONG, assistant(), user()])) == "reused"
    assert standin.turns[-1].messages == [*deepest, assistant(), user()]
