"""One conversation's evaluation: play it under each method, take their prompts at the points, then ask and judge."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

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
from foldline.evaluation.probes.judge import Probe, judge, transcript, write_probes
from foldline.evaluation.probes.points import PROVIDER, UNCOMPACTED, Asked, Context, ProbedTurn, chosen
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.playback import Playback, PlayedTurn, playing

LONGEST_RECORD = 100_000  # tokens of the original that the writer and the judge read
RECORD_SHARE = 3 / 4  # of the judge's window; the rest is for the answers and the verdicts
ANSWERS_SHARE = 1 / 16  # of the judge's window, for all the answers to one probe
SHORTEST_SHOWN_ANSWER = 30  # tokens

# Tokens that are allowed for, where the real number is not known yet.
INSTRUCTION = 400
QUESTION = 150
TYPICAL_ANSWER = 200
TYPICAL_VERDICT = 60
TYPICAL_PROBES = 400  # the four questions of one point, with their reference answers
TYPICAL_COMPACTION = 2000  # that a provider writes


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
        """How much of the original the writer and the judge are shown."""
        return min(int(self.judge_window * RECORD_SHARE) - INSTRUCTION - QUESTION, LONGEST_RECORD)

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
            played = await self._play(stack, recording, None)
            points = [await played.point_at(turn) for turn in played.probed_turns]
        calls = []
        for playback in played.playbacks.values():
            calls += [(call.model, call.usage or Usage()) for call in playback.side_calls]
        if self.panel:
            calls += _expected_calls(self.panel, points)
        return points, calls

    async def examine(self, recording: Recording, endpoint: Endpoint) -> list[ProbedTurn]:
        """The points with the models' probes, answers and verdicts too."""
        assert self.panel
        async with AsyncExitStack() as stack:
            played = await self._play(stack, recording, endpoint)
            by_provider = []
            if self.panel.provider_compact:
                first_method = next(iter(played.playbacks.values()))
                folds = [turn.length for turn in first_method.turns if turn.folded]
                by_provider = await native.compact_at(endpoint, self.model, recording, folds)
            questioner = _Questioner(played, self.panel, endpoint, by_provider)
            return await together(questioner.judged_point_at(turn) for turn in played.probed_turns)

    async def _play(
        self, stack: AsyncExitStack, recording: Recording, endpoint: Endpoint | None
    ) -> "_PlayedConversation":
        """The playbacks stay open, for their prompts to be read, until `stack` is closed."""
        playbacks = {}
        for method, policy in self.methods.items():
            opening = playing(recording, self.model, policy, endpoint, self.price)
            playbacks[method] = await stack.enter_async_context(opening)
        await together(playback.play() for playback in playbacks.values())
        original = recording.conversation(self.model)
        probed_turns = chosen([playback.turns for playback in playbacks.values()], self.most_points)
        return _PlayedConversation(recording, original, Facts(original), playbacks, probed_turns, self.panel)


@dataclass(frozen=True, slots=True)
class _PlayedConversation:
    """A conversation that has been played under every method."""

    recording: Recording
    original: Conversation
    facts: Facts
    playbacks: Mapping[str, Playback]  # by method
    probed_turns: Sequence[PlayedTurn]
    panel: Panel | None

    async def point_at(self, turn: PlayedTurn) -> ProbedTurn:
        """What each method's prompt holds at this turn, as far as code can check."""
        contexts = {}
        for method, playback in self.playbacks.items():
            prompt = (await playback.preview(turn.length)).conversation
            folds = [earlier for earlier in playback.turns if earlier.folded and earlier.length <= turn.length]
            checks = self.facts.check(prompt, about=turn.folded, asked=turn.read)
            contexts[method] = Context(prompt.tokens, len(folds), checks, degraded=bool(folds) and folds[-1].degraded)
        whole = self.original.first_messages(turn.read)
        if self.panel and self.panel.fits(whole.tokens):
            checks = self.facts.check(whole, about=turn.folded, asked=turn.read)
            contexts[UNCOMPACTED] = Context(whole.tokens, 0, checks)
        return ProbedTurn(self.recording.name, turn.length, whole.tokens, contexts)


@dataclass(frozen=True, slots=True)
class _Questioner:
    """Has the models write probes about a played conversation, answer them under each method, and judge the answers."""

    played: _PlayedConversation
    panel: Panel
    endpoint: Endpoint
    by_provider: Sequence[native.Compacted]  # the provider's own compactions; none unless they are compared too

    async def judged_point_at(self, turn: PlayedTurn) -> ProbedTurn:
        point = await self.played.point_at(turn)
        record = transcript(self.played.original, turn.folded, turn.read, self.panel.record_tokens)
        probes = await write_probes(self.endpoint, self.panel.writer, record)
        outcomes = await together(self._ask_and_judge(point, probe, record) for probe in probes)

        contexts = dict(point.contexts)
        if self.by_provider and outcomes:
            folds = sum(0 < compacted.turn <= turn.length for compacted in self.by_provider)
            provider_tokens = max(tokens for _, tokens in outcomes)
            contexts[PROVIDER] = Context(provider_tokens or point.tokens, folds)
        return replace(point, contexts=contexts, probes=[asked for asked, _ in outcomes])

    async def _ask_and_judge(self, point: ProbedTurn, probe: Probe, record: str) -> tuple[Asked, int]:
        """The probe with its answers and verdicts, and the size of the provider's own prompt for it."""
        question = prompts.ASK.format(question=probe.question)
        asking = [{"role": "assistant", "content": prompts.PAUSE}, {"role": "user", "content": question}]
        given = await together(self._answer(method, point.messages, asking) for method in point.contexts)
        answers = dict(zip(point.contexts, given, strict=True))
        provider_tokens = 0
        if self.by_provider:
            answers[PROVIDER], provider_tokens = await self._answer_of_provider(point.messages, asking)

        longest = max(int(self.panel.judge_window * ANSWERS_SHARE) // len(answers), SHORTEST_SHOWN_ANSWER)
        shown = {method: clip(text, longest, self.played.original.count) for method, text in answers.items() if text}
        verdicts = await judge(self.endpoint, self.panel.judge, record, probe, shown) if shown else {}
        return Asked(probe, answers, verdicts), provider_tokens

    async def _answer(self, method: str, length: int, asking: list[Json]) -> str | None:
        recording = self.played.recording
        if method == UNCOMPACTED:
            messages = [*recording.messages[:length], *asking]
        else:
            forwarded = await self.played.playbacks[method].preview(length, asking)
            messages = wire.decode(forwarded.body)["messages"]
        request: Json = {"model": self.panel.answerer, "messages": messages}
        if "tools" in recording.fields:
            request |= {"tools": recording.fields["tools"], "tool_choice": "none"}
        return await self.endpoint.complete(request)

    async def _answer_of_provider(self, length: int, asking: list[Json]) -> tuple[str | None, int]:
        so_far = [compacted for compacted in self.by_provider if compacted.turn <= length]
        request = so_far[-1].request(self.panel.answerer, [*self.played.recording.messages[:length], *asking])
        return await native.answer(self.endpoint, request)


def _expected_calls(panel: Panel, points: Sequence[ProbedTurn]) -> list[tuple[str, Usage]]:
    """Each with its model."""
    calls = []
    for point in points:
        record = min(point.tokens, panel.record_tokens) + INSTRUCTION
        prompt_sizes = [context.tokens for context in point.contexts.values()]
        if panel.provider_compact:
            prompt_sizes.append(prompt_sizes[0])
        methods = len(prompt_sizes)
        calls.append((panel.writer, Usage(record, TYPICAL_PROBES)))
        for _ in prompts.KINDS:
            calls += [(panel.answerer, Usage(size, TYPICAL_ANSWER)) for size in prompt_sizes]
            calls.append((panel.judge, Usage(record + TYPICAL_ANSWER * methods, TYPICAL_VERDICT * methods)))
    if panel.provider_compact and points:
        folds = next(iter(points[-1].contexts.values())).folds
        calls += [(panel.answerer, Usage(points[0].tokens, TYPICAL_COMPACTION))] * folds
    return calls
