"""What a request's model charges, and how its provider caches."""

from foldline.config.settings import Settings
from foldline.core.budget import Limits
from foldline.costs.cache import Cache
from foldline.costs.rates import Rates, rates_for
from foldline.dialects import caching
from foldline.gateway.request import ClientRequest
from foldline.upstream.prices import price_of


def cache_lifetime(request: ClientRequest) -> float:
    return caching.lifetime(request.parsed) or request.policy.cache_lifetime


def rates_of(settings: Settings, request: ClientRequest, limits: Limits) -> Rates:
    asked = caching.lifetime(request.parsed)
    cache = Cache(long_write_share=1 if asked == caching.HOUR else 0)
    rates = rates_for(price_of(settings, request.model, limits.backend), cache)
    return rates._replace(lifetime=asked or request.policy.cache_lifetime)
