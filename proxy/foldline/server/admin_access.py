"""Who may see notes and act on conversations: whoever has the admin token, or with none set, a program on this machine.

A web page in the operator's browser is not such a program. It can send a request to loopback, but the browser names
its origin; and it can point a name of its own at loopback, but that name is then the `Host`.
"""

import hmac
from collections.abc import Mapping

from foldline.config.settings import Settings
from foldline.core.errors import Refusal
from foldline.gateway.access.locality import came_through_a_proxy, names_this_machine

_SET_TOKEN = "set admin_token (FOLDLINE_ADMIN_TOKEN)"


def check_on(settings: Settings) -> None:
    if not settings.admin_token and not settings.on_loopback:
        raise Refusal(f"The admin API is off beyond loopback. To turn it on, {_SET_TOKEN}.", status=404)


def check_admin(settings: Settings, headers: Mapping[str, str]) -> None:
    check_on(settings)
    if settings.admin_token:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        wanted = settings.admin_token.get_secret_value()
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), wanted.encode()):
            raise Refusal("The admin token is missing or wrong.", status=401)
        return
    host = headers.get("host", "")
    if came_through_a_proxy(headers) or not names_this_machine(host):
        raise Refusal(f"The admin API answers only at localhost. To reach it from elsewhere, {_SET_TOKEN}.", status=403)
    own = f"http://{host}"
    if headers.get("origin", own) != own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise Refusal("The admin API does not answer other web pages.", status=403)
