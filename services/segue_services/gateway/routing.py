"""Which models may answer a request, and in what order."""

from collections.abc import Sequence

from segue import pb
from segue.errors import ConfigError, InvalidRequestError, PermissionDeniedError
from segue_services.config import Config
from segue_services.core.caller import current_caller
from segue_services.gateway.presets import PRESETS
from segue_services.gateway.provider import TIERS
from segue_services.gateway.registry import EMBEDDED, Registry
from segue_services.gateway.requests import wants_json
from segue_services.gateway.upstream import Target, Upstream

NO_PROVIDER = (
    "No model provider is set up. Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, start Ollama or "
    "LM Studio, list `providers` in segue.yaml, or install the embedded model: pip install '.[local]'."
)


class Router:
    def __init__(self, config: Config, registry: Registry) -> None:
        self._tenants, self._registry = config.tenants, registry
        for name, tenant in config.tenants.items():
            if unknown := [provider for provider in tenant.providers or () if not self._is_known(provider)]:
                raise ConfigError(f"tenants.{name}.providers names {unknown[0]!r}, which is no provider.")

    async def visible(self, named: Sequence[str] = ()) -> dict[str, Upstream]:
        """The providers of the caller's tenant. The embedded model joins discovered ones only by name."""
        upstreams = await self._registry.current()
        if EMBEDDED in named and not self._registry.listed:
            upstreams = upstreams | self._registry.embedded()
        return {name: upstream for name, upstream in upstreams.items() if self._tenant_allows(name)}

    async def route(self, settings: pb.ModelSettings, allowed: Sequence[str]) -> list[Target]:
        """The model that was asked for, then each other provider's model of the same tier."""
        prefix, _, model = settings.name.partition("/")
        visible = await self.visible([prefix, settings.provider, *allowed])
        upstreams = self._allowed(visible, allowed)
        tier = TIERS.get(settings.tier, "medium")
        first = upstreams.get(settings.provider)
        if settings.name:
            first, model = self._named(settings.name, upstreams, visible, first)
            tier = next(
                (t for t in TIERS.values() if first.provider.model(t) == model), "medium" if model else tier
            )
        order = sorted(upstreams.values(), key=lambda upstream: upstream is not first)
        if not self._registry.listed:
            hosted_too = not order[0].provider.local
            order[1:] = [u for u in order[1:] if u.name != EMBEDDED and (hosted_too or u.provider.local)]
        return [u.target(model if model and u is first else u.provider.model(tier)) for u in order]

    def _allowed(self, visible: dict[str, Upstream], allowed: Sequence[str]) -> dict[str, Upstream]:
        for name in allowed:
            if not self._is_known(name):
                raise InvalidRequestError(f"There is no provider {name[:80]!r}. {choices(visible)}")
        if upstreams := {name: u for name, u in visible.items() if not allowed or name in allowed}:
            return upstreams
        if not self._registry.upstreams:
            raise ConfigError(NO_PROVIDER)
        raise ConfigError(f"None of the allowed providers is set up for this tenant. {choices(visible)}")

    def _named(
        self,
        name: str,
        upstreams: dict[str, Upstream],
        visible: dict[str, Upstream],
        preferred: Upstream | None,
    ) -> tuple[Upstream, str]:
        """`provider/model`, a provider alone, or a model that a provider is known to have."""
        prefix, _, model = name.partition("/")
        if len(name) > 200 or not name.isprintable():
            raise InvalidRequestError("A model's name has at most 200 characters, and no control characters.")
        if prefix in upstreams:
            return upstreams[prefix], model
        if prefix in visible:
            raise InvalidRequestError(
                f"The model {name!r} is of a provider that allowed_providers leaves out."
            )
        if prefix in self._registry.upstreams:
            raise PermissionDeniedError(f"This tenant may not use {prefix}. {choices(visible)}")
        offering = (u for u in upstreams.values() if name in map(u.provider.model, TIERS.values()))
        if upstream := preferred or next(offering, None):
            return upstream, name
        if self._is_known(prefix):
            raise ConfigError(f"The provider {prefix} is not set up. {choices(visible)}")
        raise InvalidRequestError(f"Name the model {name!r} as provider/model. {choices(visible)}")

    def _is_known(self, name: str) -> bool:
        return name in self._registry.upstreams or name in PRESETS or name == EMBEDDED

    def _tenant_allows(self, name: str) -> bool:
        tenant = self._tenants.get(current_caller().tenant)
        return not tenant or tenant.providers is None or name in tenant.providers


def by_ability(targets: list[Target], request: pb.GenerateRequest) -> list[Target]:
    """Only models that see take images. Tools and JSON go first to those that have them natively."""
    if any(part.HasField("image") for message in request.messages for part in message.parts):
        names = ", ".join(f"{target.upstream.name}/{target.model}" for target in targets)
        if not (targets := [target for target in targets if target.abilities.images]):
            raise InvalidRequestError(f"No allowed model takes images ({names}). Name one that does.")
    chosen = targets[0] if request.model.name or request.model.provider else None

    def lacks(target: Target) -> tuple[bool, ...]:
        can = target.abilities
        holds_json = can.json_schema if request.output_schema_json else can.json_mode
        return (
            target is not chosen,
            bool(request.tools) and not can.tools,
            wants_json(request) and not holds_json,
        )

    return sorted(targets, key=lacks)


def healthy_first(targets: list[Target]) -> list[Target]:
    return sorted(targets, key=lambda target: target.upstream.breaker.keeps_calls_away)


def choices(visible: dict[str, Upstream]) -> str:
    return f"The providers are: {', '.join(visible) or 'none'}."
