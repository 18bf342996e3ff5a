"""Finds out who is calling."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import orjson

from segue.channel import USER_HEADER
from segue.errors import (
    ConfigError,
    InvalidRequestError,
    PermissionDeniedError,
    StoreError,
    UnauthenticatedError,
)
from segue_services.config import Config
from segue_services.core.caller import Caller, current_caller
from segue_services.core.ids import check_id
from segue_services.core.tracing import traceparent
from segue_services.serving import keys
from segue_services.store import Database

if TYPE_CHECKING:
    from segue_services.serving.tokens import Tokens

Headers = Mapping[str, str]

CALLER_HEADER = "segue-caller"  # believed only beside the service key
REVOCATION_SECONDS = 2

_OPERATOR = Caller(key_id="operator")
_SCRAPER = Caller(role="metrics", key_id="metrics")


def peer_headers(service_key: str) -> list[tuple[str, str]]:
    """What a call to another service carries: the proof that it is one of ours, its caller and its trace."""
    headers = [("authorization", f"Bearer {service_key}"), (CALLER_HEADER, _encode(current_caller()))]
    if parent := traceparent():
        headers.append(("traceparent", parent))
    return headers


@lru_cache(4096)
def _encode(caller: Caller) -> str:
    return quote(orjson.dumps(astuple(caller)), safe='[]",')


class Authenticator:
    """Secrets are compared by their hashes, so the time taken says nothing about them."""

    def __init__(self, config: Config, db: Database, api_key: str, service_key: str) -> None:
        self._store = keys.KeyStore(db)
        self._given = {keys.digest(api_key): _OPERATOR}  # by hash: the keys that are not in the store
        if metrics_key := os.environ.get("SEGUE_METRICS_KEY", "").strip():
            self._given.setdefault(keys.digest(metrics_key), _SCRAPER)
        self._service = service_key and keys.digest(service_key)
        self._stored: dict[str, Caller] = {}  # by hash: the store's keys that have been used here
        self._tokens: Tokens | None = None
        if config.server.jwt:
            from segue_services.serving import tokens

            self._tokens = tokens.Tokens(config.server.jwt)

    def is_peer(self, headers: Headers) -> bool:
        return CALLER_HEADER in headers and keys.digest(_bearer(headers)) == self._service

    async def identify(self, headers: Headers) -> Caller:
        """The caller. For a call from another service, that is whom the service works for."""
        if self.is_peer(headers):
            return Caller(*orjson.loads(unquote(headers[CALLER_HEADER])))
        if CALLER_HEADER in headers:
            # No UnauthenticatedError: that would reach a client whose own key is right.
            raise ConfigError(
                "A service refused another's key. Give every segue process the same SEGUE_SERVICE_KEY."
            )
        caller = await self._holder(_bearer(headers))
        if not (user := _user(headers)) or user == caller.user:
            return caller
        if caller.role == "end_user":
            raise PermissionDeniedError(f"A signed-in user cannot act for another. Leave out {USER_HEADER}.")
        return replace(caller, user=user)

    async def follow_revocations(self, on_revoked: Callable[[str], None]) -> None:
        """Forgets keys as they are revoked, and reports their ids. Known keys outlast a store's outage."""
        while True:
            await asyncio.sleep(REVOCATION_SECONDS)
            if self._stored:
                with suppress(StoreError):
                    for hashed in self._stored.keys() & await self._store.revoked():
                        on_revoked(self._stored.pop(hashed).key_id)

    async def _holder(self, secret: str) -> Caller:
        if not secret:
            raise UnauthenticatedError(
                "The call has no key. Send `authorization: Bearer KEY`. "
                "The server's first key is SEGUE_API_KEY, or else the file api_key in its SEGUE_HOME."
            )
        hashed = keys.digest(secret)
        if known := self._given.get(hashed) or self._stored.get(hashed):
            return known
        if secret.startswith(keys.PREFIX):
            if key := await self._store.find(hashed):
                return self._stored.setdefault(hashed, Caller(key.tenant, "", key.role, key.id))
        elif self._tokens and secret.count(".") == 2:
            return await self._tokens.verify(secret)
        raise UnauthenticatedError("The key is wrong or revoked. `segue keys create` makes a new one.")


def _bearer(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _user(headers: Headers) -> str:
    try:
        user = unquote(headers.get(USER_HEADER, ""), errors="strict")
        user.encode()
    except UnicodeError:
        raise InvalidRequestError(f"{USER_HEADER} must be percent-encoded UTF-8.") from None
    return check_id(USER_HEADER, user)
