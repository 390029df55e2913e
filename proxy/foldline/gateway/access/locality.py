"""Whether a request that reached loopback comes from a program on this machine.

Without a key or token, only such a program may spend a stored key or use the admin API. Two others can reach loopback
too: a reverse proxy or tunnel, on behalf of anyone, and a web page in the operator's browser.
"""

import re
from collections.abc import Mapping

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)

# The names of the headers in which a proxy says that it has passed a request on, or for whom.
_ADDED_BY_A_PROXY = re.compile(
    r"""
    forwarded                                                   # Forwarded, X-Forwarded-For, X-Forwarded-Proto
    | (real|client|connecting|remote|originating)-?(ip|addr)    # X-Real-IP, True-Client-IP, CF-Connecting-IP
    | ^(via|cdn-loop)$
    | ^(x-envoy|x-original|tailscale)-
    """,
    re.VERBOSE,
)


def came_through_a_proxy(headers: Mapping[str, str]) -> bool:
    return any(_ADDED_BY_A_PROXY.search(name) for name in headers)


def names_this_machine(host: str) -> bool:
    """Of a Host header. A page that has pointed its own name at loopback (DNS rebinding) still sends that name."""
    return _LOOPBACK_HOST.fullmatch(host) is not None
