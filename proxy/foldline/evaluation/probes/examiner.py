"""One conversation's evaluation: play it under each method, take their prompts at the points, then ask and judge."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace

from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.core.conversation import Conversation
from foldline.core.text import clip
from foldline.core.usage import Usage
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.probes import native, prompts
from foldline.evaluation.probes.endpoint import Endpoint, output_limit_in, together
from foldline.evaluation.probes.facts import Facts
from foldline.evaluation.probes.judge import Probe, judge, write_probes
from foldline.evaluation.probes.points import PROVIDER, UNCOMPACTED, Asked, Context, ProbedTurn, chosen
from foldline.evaluation.probes.transcript import transcript
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.playback import Playback, PlayedTurn, playing

LONGEST_RECORD = 100_000  # tokens of the original that the writer and the judge read
# Tokens that are allowed for, where the real number is not known yet.
INSTRUCTION = 400
QUESTION = 150
TYPICAL_ANSWER = 200
TYPICAL_VERDICT = 60


@dataclass(frozen=True, slots=True)
class Panel:
    """The models that take part, and how much they can read."""

    answerer: str
    writer: str
    judge: str
    answerer_window: int
    judge_window: int  # the smaller of the writer's and the judge's
    provider_compact: bool = False

    @property
    def record_tokens(self) -> int:
        """The rest of the window is for the instruction, the answers and the verdicts."""
        return min(self.judge_window * 3 // 4 - INSTRUCTION - QUESTION, LONGEST_RECORD)

    def fits(self, tokens: int) -> bool:
        return tokens + QUESTION + output_limit_in(self.answerer_window) <= self.answerer_window


@dataclass(frozen=True, slots=True)
class Examiner:
    methods: Mapping[str, Policy]
    model: str  # the one that the conversation is sent to
    most_points: int
    panel: Panel | None = None
    price: Price | None = None  # the model's, by which `auto` folds

    async def survey(self, recording: Recording) -> tuple[list[ProbedTurn], list[tuple[str, Usage]]]:
        """With no model: the points with their code-made probes, and about what `examine` would use of each model."""
        async with AsyncExitStack() as stack:
            sitting = await self._sit(stack, recording, None)
            points = [await sitting.point(turn) for turn in sitting.turns]
        summaries = [(call.model, call.usage or Usage()) for p in sitting.playbacks.values() for call in p.side_calls]
        return points, summaries + (_expected(self.panel, points) if self.panel else [])

    async def examine(self, recording: Recording, endpoint: Endpoint) -> list[ProbedTurn]:
        assert self.panel
        async with AsyncExitStack() as stack:
            sitting = await self._sit(stack, recording, endpoint)
            hearing = _Hearing(sitting, self.panel, endpoint)
            if self.panel.provider_compact:
                folds = [turn.length for turn in next(iter(sitting.playbacks.values())).turns if turn.folded]
                hearing.compacted += await native.compact_at(endpoint, self.model, recording, folds)
            return await together(map(hearing.point, sitting.turns))

    async def _sit(self, stack: AsyncExitStack, recording: Recording, endpoint: Endpoint | None) -> "_Sitting":
        playbacks = {
            name: await stack.enter_async_context(playing(recording, self.model, policy, endpoint, self.price))
            for name, policy in self.methods.items()
        }
        await together(playback.play() for playback in playbacks.values())
        original = recording.conversation(self.model)
        turns = chosen([playback.turns for playback in playbacks.values()], self.most_points)
        return _Sitting(recording, original, Facts(original), playbacks, turns, self.panel)


@dataclass(frozen=True, slots=True)
class _Sitting:
    """A conversation that has been played under every method."""

    recording: Recording
    original: Conversation
    facts: Facts
    playbacks: Mapping[str, Playback]
    turns: Sequence[PlayedTurn]
    panel: Panel | None

    async def point(self, turn: PlayedTurn) -> ProbedTurn:
        contexts = {}
        for name, playback in self.playbacks.items():
            prompt = (await playback.preview(turn.length)).conversation
            folds = [played for played in playback.turns if played.folded and played.length <= turn.length]
            checks = self.facts.check(prompt, about=turn.folded, asked=turn.read)
            contexts[name] = Context(prompt.tokens, len(folds), checks, any(fold.degraded for fold in folds[-1:]))
        whole = self.original.first(turn.read)
        if self.panel and self.panel.fits(whole.tokens):
            contexts[UNCOMPACTED] = Context(
                whole.tokens, 0, self.facts.check(whole, about=turn.folded, asked=turn.read)
            )
        return ProbedTurn(self.recording.name, turn.length, whole.tokens, contexts)


@dataclass(slots=True)
class _Hearing:
    """The part of a sitting that needs models."""

    sitting: _Sitting
    panel: Panel
    endpoint: Endpoint
    compacted: list[native.Compacted] = field(default_factory=list)

    async def point(self, turn: PlayedTurn) -> ProbedTurn:
        point = await self.sitting.point(turn)
        record = transcript(self.sitting.original, turn.folded, turn.read, self.panel.record_tokens)
        probes = await write_probes(self.endpoint, self.panel.writer, record)
        heard = await together(self._hear(point, probe, record) for probe in probes)
        contexts = dict(point.contexts)
        if self.compacted and heard:
            folds = sum(0 < compacted.turn <= turn.length for compacted in self.compacted)
            contexts[PROVIDER] = Context(max(tokens for _, tokens in heard) or point.tokens, folds)
        return replace(point, contexts=contexts, probes=[asked for asked, _ in heard])

    async def _hear(self, point: ProbedTurn, probe: Probe, record: str) -> tuple[Asked, int]:
        """The probe with its answers and verdicts, and the size of the provider's own prompt for it."""
        question = prompts.ASK.format(question=probe.question)
        asking = [{"role": "assistant", "content": prompts.PAUSE}, {"role": "user", "content": question}]
        given = await together(self._answer(name, point.messages, asking) for name in point.contexts)
        answers, tokens = dict(zip(point.contexts, given, strict=True)), 0
        if self.compacted:
            latest = [compacted for compacted in self.compacted if compacted.turn <= point.messages][-1]
            request = latest.request(self.panel.answerer, [*self.sitting.recording.messages[: point.messages], *asking])
            answers[PROVIDER], tokens = await native.answer(self.endpoint, request)
        most = max(self.panel.judge_window // 16 // len(answers), 30)
        shown = {name: clip(text, most, self.sitting.original.count) for name, text in answers.items() if text}
        verdicts = await judge(self.endpoint, self.panel.judge, record, probe, shown) if shown else {}
        return Asked(probe, answers, verdicts), tokens

    async def _answer(self, method: str, length: int, asking: list[Json]) -> str | None:
        recording = self.sitting.recording
        messages = [*recording.messages[:length], *asking]
        if method != UNCOMPACTED:
            messages = wire.decode((await self.sitting.playbacks[method].preview(length, asking)).body)["messages"]
        tools = {"tools": recording.fields["tools"], "tool_choice": "none"} if "tools" in recording.fields else {}
        return await self.endpoint.complete({"model": self.panel.answerer, "messages": messages, **tools})


def _expected(panel: Panel, points: Sequence[ProbedTurn]) -> list[tuple[str, Usage]]:
    calls = []
    for point in points:
        record = min(point.tokens, panel.record_tokens) + INSTRUCTION
        sizes = [context.tokens for context in point.contexts.values()]
        if panel.provider_compact:
            sizes.append(sizes[0])
        answers = [(panel.answerer, Usage(size, TYPICAL_ANSWER)) for size in sizes]
        verdict = (panel.judge, Usage(record + TYPICAL_ANSWER * len(sizes), TYPICAL_VERDICT * len(sizes)))
        calls += [(panel.writer, Usage(record, 2 * TYPICAL_ANSWER)), *[*answers, verdict] * len(prompts.KINDS)]
    if panel.provider_compact and points:
        folds = next(iter(points[-1].contexts.values())).folds
        calls += [(panel.answerer, Usage(points[0].tokens, 10 * TYPICAL_ANSWER))] * folds
    return calls
