"""What a request's model charges, and how its provider caches.

The price comes from the settings or the price list. How the cache behaves is first assumed from the model and the
request's markers, and then learned from the usage in the answers.

What is learned holds for one conversation, since each has its own client, markers and pauses. It is kept on this
replica alone. Another replica may so choose another turn for a fold, but all of them then forward the stored one.
"""

from cachetools import LRUCache

from foldline.config.settings import LONGEST_NAME, Price, Settings
from foldline.core.budget import Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT
from foldline.core.providers import model_traits
from foldline.core.usage import Usage
from foldline.costs.cache import NO_CACHE, SMALLEST_CACHED_PREFIX, Cache
from foldline.costs.observed import ObservedCache, SentPrompt
from foldline.costs.rates import Rates, rates_for
from foldline.dialects import caching
from foldline.dialects.caching import CacheRequest
from foldline.gateway.decision import Decision, forwarded_size
from foldline.gateway.request import ClientRequest
from foldline.upstream.prices import REMEMBERED_PRICES, PriceList

REMEMBERED_CONVERSATIONS = 10_000
LEAST_PLAUSIBLE_SHARE = 0.5  # of Foldline's count; a smaller usage is a gateway's placeholder, or a prompt that was cut
_NOTHING_OBSERVED = ObservedCache()


class ModelRates:
    def __init__(self, settings: Settings) -> None:
        self._observed = LRUCache[tuple[str, str, str], ObservedCache](REMEMBERED_CONVERSATIONS)
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._prices = PriceList(settings)
        # The latest rates of a model with a kind of cache, and the price that they were worked out from.
        self._rates = LRUCache[tuple[str, Cache], tuple[Price | None, Rates]](REMEMBERED_PRICES)

    def of(self, request: ClientRequest, limits: Limits) -> Rates:
        asked = caching.asked_by(request.parsed)
        observed = self._observed.get(_key(request), _NOTHING_OBSERVED)
        rates = self._rates_with(request.model[:LONGEST_NAME], limits.backend, _cache(asked, observed))

        fixed_stays_cached = observed.fixed_stays_cached
        if fixed_stays_cached is None:
            # If a request with no markers is cached, a gateway adds them, and those mark the system prompt.
            fixed_stays_cached = asked.caches_fixed_part or not asked.caches
        lifetime = max(asked.lifetime or _usual_lifetime(request, limits), observed.longest_pause)
        return rates._replace(lifetime=lifetime, fixed_stays_cached=fixed_stays_cached)

    def _rates_with(self, model: str, backend: str, cache: Cache) -> Rates:
        price = self._prices.of(model, backend)
        known_price, rates = self._rates.get((model, cache), (None, None))
        if rates is None or known_price is not price:
            rates = rates_for(price, cache)
            self._rates[model, cache] = price, rates
        return rates

    def observe(self, decision: Decision, usage: Usage | None) -> None:
        """Learns from the answer to a request that was served."""
        request, situation = decision.request, decision.situation
        if situation is None or usage is None or usage.input < SMALLEST_CACHED_PREFIX:
            return
        if not _describes_the_prompt(decision, usage):
            return
        key = _key(request)
        observed = self._observed.get(key, _NOTHING_OBSERVED).after_any_answer(usage)

        if situation.stored.extends_earlier_request:
            prompt = _sent_prompt(decision)
            previous_turn_at = situation.stored.previous_turn_at
            pause = 0 if previous_turn_at is None else situation.now - previous_turn_at
            expired = pause > situation.rates.lifetime
            has_just_folded = decision.checkpoint.folded_at > request.conversation.previous_request_length()
            if request.mode.rewrites and has_just_folded:
                if not expired:
                    observed = observed.after_a_fold(prompt, usage)
            elif expired:
                observed = observed.after_a_pause(prompt, usage, pause)
            else:
                observed = observed.after_a_turn(prompt, usage)
        if observed is not _NOTHING_OBSERVED:
            self._observed[key] = observed


def _key(request: ClientRequest) -> tuple[str, str, str]:
    return request.caller.id, request.subject.id, request.model[:LONGEST_NAME]


def _cache(asked: CacheRequest, observed: ObservedCache) -> Cache:
    """The cache to reckon with. One that the request asks for is assumed, until enough answers have shown none."""
    hit_rate = observed.hit_rate
    has_seen_enough_turns = hit_rate is not None
    if not observed.in_use and (has_seen_enough_turns or not asked.caches):
        return NO_CACHE
    long_write_share = 1 if caching.is_long(asked.lifetime) else 0
    if hit_rate is None:
        return Cache(long_write_share=long_write_share)
    return Cache(hit_rate=hit_rate, long_write_share=long_write_share)


def _usual_lifetime(request: ClientRequest, limits: Limits) -> float:
    """The operator's figure, else the provider's published one, else the setting's default."""
    policy = request.policy
    if "cache_lifetime" in policy.model_fields_set:
        return policy.cache_lifetime
    return model_traits(limits.backend or request.model).cache_seconds or policy.cache_lifetime


def _describes_the_prompt(decision: Decision, usage: Usage) -> bool:
    """Where the provider ran tools of its own, the usage is a sum over several prompts."""
    is_a_sum = usage.input != usage.prompt
    return not is_a_sum and usage.input >= forwarded_size(decision.request, decision) * LEAST_PLAUSIBLE_SHARE


def _sent_prompt(decision: Decision) -> SentPrompt:
    request = decision.request
    conversation = request.conversation
    checkpoint = decision.checkpoint if request.mode.rewrites else BLANK_CHECKPOINT
    first_new = max(conversation.previous_request_length(), checkpoint.start)
    new = sum(checkpoint.tokens_of(conversation, index) for index in range(first_new, len(conversation)))
    return SentPrompt(conversation.fixed, forwarded_size(request, decision) - conversation.fixed - new, new)
