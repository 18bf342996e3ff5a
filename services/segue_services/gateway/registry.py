"""Which providers there are: those that the config lists, or else those that can be found."""

import asyncio
import os
import time
from contextlib import suppress
from difflib import get_close_matches
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from segue.errors import ConfigError
from segue_services.config import Config
from segue_services.config.providers import ProviderConfig
from segue_services.core.classes import load_class
from segue_services.gateway.faults import Fault
from segue_services.gateway.http_provider import HttpProvider
from segue_services.gateway.keys import Keys, fits_a_header, key_from_environment
from segue_services.gateway.lmstudio import LmStudio
from segue_services.gateway.presets import PRESETS, Preset
from segue_services.gateway.prices import Prices
from segue_services.gateway.provider import Provider
from segue_services.gateway.upstream import Upstream

if TYPE_CHECKING:
    from segue_services.gateway.cluster import Cluster

EMBEDDED = "local"
LOOK_AGAIN_SECONDS = 10
LOOK_SECONDS = 2


class Registry:
    def __init__(self, config: Config, prices: Prices, cluster: "Cluster | None") -> None:
        self.keys = Keys(config.home)
        self.listed = bool(config.providers)
        self._config, self._prices, self._cluster = config, prices, cluster
        self._made: list[Upstream] = []  # replaced ones too, since their streams may still be open
        self._found: dict[str, Upstream] = {}
        self._looked = 0.0
        self._looking: asyncio.Task[None] | None = None
        if unknown := config.discovery.base_urls.keys() - PRESETS.keys():
            raise ConfigError(f"discovery.base_urls names {min(unknown)!r}. Known: {', '.join(PRESETS)}.")
        self.upstreams = {name: self._upstream(name, entry) for name, entry in config.providers.items()}

    async def current(self) -> dict[str, Upstream]:
        """In failover order. Once there is a provider, a call no longer waits for the search."""
        stale = time.monotonic() - self._looked > LOOK_AGAIN_SECONDS or not self.upstreams
        if stale and (not self._looking or self._looking.done()):
            self._looking = asyncio.create_task(self.look())
            self._looking.add_done_callback(lambda task: task.cancelled() or task.exception())
        if self._looking and not (self._looked and self.upstreams):
            await asyncio.shield(self._looking)
        return self.upstreams

    async def look(self) -> None:
        """Reads the keys again, and asks local servers for their models."""
        if self.listed:
            await asyncio.gather(
                *(_answers(u) for u in self.upstreams.values() if not u.provider.model("medium"))
            )
        else:
            stored = self.keys.stored()
            candidates = [u for name in PRESETS if (u := self._candidate(name, stored.get(name, "")))]
            servers = [upstream for upstream in candidates if upstream.provider.local]
            up = dict(zip(servers, await asyncio.gather(*map(_answers, servers)), strict=True))
            # A server that was found stays, so that its outage never hands its work to the embedded model.
            found = {u.name: u for u in candidates if up.get(u, True) or u.name in self.upstreams}
            self.upstreams = found or self.embedded()
        self._looked = time.monotonic()

    def embedded(self) -> dict[str, Upstream]:
        """The embedded model, if it is installed."""
        from segue_services.gateway.local import is_installed

        if EMBEDDED not in self._found and is_installed():
            self._found[EMBEDDED] = self._upstream(EMBEDDED, ProviderConfig())
        return {EMBEDDED: self._found[EMBEDDED]} if EMBEDDED in self._found else {}

    def discovered_config(self, name: str, key: str) -> ProviderConfig | None:
        preset = PRESETS[name]
        base_url = self._config.discovery.base_urls.get(name, _usual_url(preset))
        key = key or key_from_environment(preset)
        wanted = base_url and (key or preset.local)
        return ProviderConfig.model_construct(base_url=base_url, api_key=key or None) if wanted else None

    async def close(self) -> None:
        if self._looking:
            self._looking.cancel()
            await asyncio.wait([self._looking])
        await asyncio.gather(*(upstream.provider.close() for upstream in self._made))

    def _candidate(self, name: str, stored_key: str) -> Upstream | None:
        if not (entry := self.discovered_config(name, stored_key)):
            return None
        if name not in self._found or self._found[name].provider.config.api_key != entry.api_key:
            self._found[name] = self._upstream(name, entry)
        return self._found[name]

    def _upstream(self, name: str, entry: ProviderConfig) -> Upstream:
        provider = _provider(name, entry)
        self._prices.prepare(provider)
        self._made.append(Upstream(provider, self._cluster))
        return self._made[-1]


async def _answers(upstream: Upstream) -> bool:
    with suppress(Fault, TimeoutError):
        async with asyncio.timeout(LOOK_SECONDS):
            await upstream.provider.check()
        return True
    return False


def _usual_url(preset: Preset) -> str:
    """A host variable may hold a bare host, a host and a port, or a whole address."""
    if not (host := os.environ.get(preset.host_variable, "").strip().rstrip("/")):
        return preset.base_url
    usual = urlsplit(preset.base_url)
    if "://" not in host:
        host = f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:{usual.port}"
    return host.replace("//:", "//localhost:").removesuffix(usual.path) + usual.path


def _provider(name: str, entry: ProviderConfig) -> Provider:
    known = entry.preset or name
    preset = PRESETS.get(known)
    key = (entry.api_key or "").strip() or (key_from_environment(preset) if preset else "")
    headers = {header: value.strip() for header, value in entry.headers.items()}
    if not all(map(fits_a_header, [key, *headers, *headers.values()])):
        raise ConfigError(f"The key or a header of {name} holds a line break or a non-ASCII character.")
    if not name or "/" in name:
        raise ConfigError(f"providers.{name}: a provider's name cannot be empty or hold a slash.")
    base_url = entry.base_url or (_usual_url(preset) if preset else None)
    entry = entry.model_copy(update={"api_key": key or None, "headers": headers, "base_url": base_url})
    if entry.class_path:
        return _custom(name, entry.class_path, entry)
    if known == EMBEDDED and not entry.base_url:
        from segue_services.gateway.local import LocalProvider

        return LocalProvider(name, entry)
    if not preset and (entry.preset or not entry.base_url):
        close = "".join(
            f" Did you mean {match}?" for match in get_close_matches(known, [*PRESETS, EMBEDDED], 1)
        )
        raise ConfigError(
            f"providers.{name}: {known!r} is not a known provider.{close} "
            "Any other needs `base_url` or `class`."
        )
    return (LmStudio if known == "lmstudio" else HttpProvider)(name, entry)


def _custom(name: str, class_path: str, entry: ProviderConfig) -> Provider:
    try:
        provider = load_class(class_path, entry.file)(name, entry)
    except Exception as error:
        why = str(error).replace(entry.api_key or "\0", "[redacted]")
        raise ConfigError(
            f"providers.{name}.class: could not load {class_path!r} ({type(error).__name__}: {why}). "
            "Write it as package.module:Class, or name the class and give its `file`."
        ) from None
    if not isinstance(provider, Provider):
        raise ConfigError(
            f"providers.{name}.class: {class_path} must subclass segue_services.gateway.Provider."
        )
    return provider
