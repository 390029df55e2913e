"""What the admin client sends, and what it says when the answer is wrong."""

import httpx
import pytest

from foldline.cli.admin_client import AdminClient
from foldline.core.errors import InputError

ORIGIN = "http://127.0.0.1:3653"


@pytest.fixture
def listing(respx_mock):
    return respx_mock.get(f"{ORIGIN}/foldline/api/conversations")


def page(cursor=None):
    return httpx.Response(200, json={"conversations": [], "next": cursor})


@pytest.mark.parametrize("url", ["127.0.0.1:3653", f"{ORIGIN}/", f"{ORIGIN}/v1", f"{ORIGIN}/dashboard/"])
def test_any_address_of_the_proxy_leads_to_its_api(listing, url):
    listing.return_value = page()
    assert list(AdminClient(url, None).conversations()) == []
    assert "authorization" not in listing.calls.last.request.headers


def test_every_page_is_asked_for_with_the_token_and_the_tenant(listing):
    listing.side_effect = [page("a&b"), page()]
    list(AdminClient(ORIGIN, "secret").conversations(tenant="r&d"))
    asked = [(r.headers["authorization"], r.url.params["tenant"], r.url.params.get("cursor")) for r, _ in listing.calls]
    assert asked == [("Bearer secret", "r&d", None), ("Bearer secret", "r&d", "a&b")]


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (httpx.Response(401), "the admin token is missing or wrong; give --token"),
        (httpx.Response(503, json={"detail": "store\ndown"}), r"answered 503: 'store\ndown'"),
        (httpx.Response(502, html="<h1>nginx</h1>"), "answered 502: Bad Gateway"),
        (httpx.Response(500, json=["no detail"]), "answered 500: Internal Server Error"),
        (httpx.Response(302, headers={"location": f"{ORIGIN}/login"}), "answered 302: Found"),
        (httpx.Response(200, html="<h1>Welcome</h1>"), "does not answer as this release of Foldline does"),
        (httpx.Response(200, json={"rows": []}), "does not answer as this release of Foldline does"),
        (httpx.ConnectError("refused"), f"cannot reach Foldline at {ORIGIN}: refused; name it with --url"),
        (httpx.ReadTimeout("timed out"), f"cannot reach Foldline at {ORIGIN}: timed out"),
    ],
)
def test_a_failure_is_named_and_the_token_is_not(listing, outcome, message):
    listing.side_effect = [outcome]
    with pytest.raises(InputError) as raised:
        list(AdminClient(ORIGIN, "secret").conversations())
    assert message in str(raised.value)
    assert "secret" not in str(raised.value)
