"""What a request's model charges for its cache, and for how long it keeps it."""

from foldline.compaction.trigger import Rates
from foldline.config.settings import Price, Settings
from foldline.core.budget import Limits
from foldline.dialects import caching
from foldline.gateway.request import ClientRequest
from foldline.upstream.prices import HOUR_WRITE, price_of


def cache_lifetime(request: ClientRequest) -> float:
    return caching.lifetime(request.parsed) or request.policy.cache_lifetime


def rates_of(settings: Settings, request: ClientRequest, limits: Limits) -> Rates:
    price = price_of(settings, request.model, limits.backend)
    return rates_at(price, for_an_hour=caching.lifetime(request.parsed) == caching.HOUR)


def rates_at(price: Price | None, *, for_an_hour: bool = False) -> Rates:
    if not (price and price.input and price.cache_read is not None):
        return Rates(write=HOUR_WRITE) if for_an_hour else Rates()
    write = (for_an_hour and price.cache_write_1h) or price.cache_write or price.input
    return Rates(price.cache_read / price.input, write / price.input, price.output / price.input)
