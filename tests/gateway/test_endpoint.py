from base64 import b64encode

import pytest

from segue.errors import ConfigError
from tests.gateway.support import Raw, ask


async def test_a_proxy_gets_its_password_and_the_provider_its_key(start, raw, monkeypatch):
    monkeypatch.setenv("http_proxy", raw.url.replace("//", "//me:open%20sesame@"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    office = raw.config(base_url="http://models.test/v1", api_key="key-of-the-office")
    assert (await ask((await start({"office": office})).gateway)).result.text == "Fine."

    request, *headers = raw.heads[0].splitlines()
    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in headers)}
    assert request == "POST http://models.test/v1/chat/completions HTTP/1.1"
    assert headers["proxy-authorization"] == f"Basic {b64encode(b'me:open sesame').decode()}"
    assert headers["authorization"] == "Bearer key-of-the-office"


async def test_a_proxy_that_tunnels_tls_is_told_no_key(start, raw, monkeypatch):
    monkeypatch.setenv("https_proxy", raw.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    raw.plays(Raw(status=403))
    office = raw.config(base_url="https://models.test/v1", api_key="PRIVATE-1", headers={"team": "PRIVATE-2"})
    await ask((await start({"office": office})).gateway)
    assert raw.heads[0].startswith("CONNECT models.test:443 ") and "PRIVATE" not in raw.heads[0]


async def test_a_redirect_does_not_carry_the_key_elsewhere(start, raw, backup):
    raw.plays(Raw(status=307, headers={"location": f"{backup.url}/chat/completions"}))
    answer = await ask((await start({"office": raw.config(api_key="key-of-the-office")})).gateway)
    assert "HTTP 307" in str(answer.error) and not backup.requests


async def test_an_operators_header_replaces_ours_in_any_case(start, raw):
    office = raw.config(api_key="unused-key", headers={"AUTHORIZATION": "Token mine"})
    await ask((await start({"office": office})).gateway)
    sent = [line for line in raw.heads[0].lower().splitlines() if line.startswith("authorization")]
    assert sent == ["authorization: token mine"]


async def test_a_password_in_the_address_is_sent_alone_and_refused_beside_a_key(start, raw):
    url = raw.url.replace("//", "//me:sesame@")
    assert (await ask((await start({"office": raw.config(base_url=url)})).gateway)).result.text == "Fine."
    assert f"Basic {b64encode(b'me:sesame').decode()}" in raw.heads[0]
    with pytest.raises(ConfigError, match=r"providers\.office\.base_url holds a user and password"):
        await start({"office": raw.config(base_url=url, api_key="key-of-the-office")})
