import pytest

from foldline.config.policy import Policy
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.playback import playing
from tests.histories import assistant, chat, system, tool_loop, user


@pytest.mark.parametrize("strategy", ["smart", "summarize", "prune_tools", "fresh"])
async def test_a_preview_of_an_earlier_turn_is_what_was_sent_then(strategy):
    recording = Recording("work", [system(), *chat(8), user("Read them all."), *tool_loop(20)], {})
    async with playing(recording, "model", Policy(strategy=strategy, window=4000)) as playback:
        await playback.play()
        previewed = [(await playback.preview(turn.length)).conversation.tokens for turn in playback.turns]
    assert sum(bool(turn.folded) for turn in playback.turns) > 1
    assert previewed == [turn.usage.input for turn in playback.turns]


async def test_a_recorded_command_is_no_turn():
    recording = Recording("chat", [*chat(1), user("/context stats"), assistant("12 tokens"), user()], {})
    async with playing(recording, "model", Policy(window=4000)) as playback:
        await playback.play()
    assert [turn.length for turn in playback.turns] == [1, 5]
