"""The `server` and `tenants` sections."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from segue_services.config.section import Section
from segue_services.core.caller import DEFAULT_TENANT

Port = Annotated[int, Field(ge=0, le=65535)]
Dollars = Annotated[Decimal, Field(ge=0, lt=10**9)]


class PeersConfig(Section):
    """The `host:port` of each service that a process does not run. Calls spread over a name's addresses."""

    runner: str = ""
    toolhost: str = ""
    memory: str = ""
    gateway: str = ""


class TlsConfig(Section):
    cert: Path
    """The PEM certificate chain of this process. It is shown to clients and to peers."""
    key: Path
    """Its PEM private key."""
    ca: Path | None = None
    """The PEM authority that signs peers' and clients' certificates. Public authorities, when not set."""
    mutual: bool = False
    """Whether every client must show a certificate that `ca` signed."""

    @model_validator(mode="after")
    def _mutual_needs_ca(self) -> Self:
        if self.mutual and not self.ca:
            raise ValueError("mutual TLS needs `ca`, the authority that signs clients' certificates")
        return self


class JwtConfig(Section):
    jwks_url: HttpUrl
    """Where the sign-in service publishes its keys."""
    issuer: str = Field(min_length=1)
    """The `iss` that a token must have."""
    audience: str = Field(min_length=1)
    """The `aud` that a token must have."""
    user_claim: str = "sub"
    """The claim that names the user."""
    tenant_claim: str = ""
    """The claim that names the tenant, with dots for nesting. When set, a token must have it."""
    tenant: str = DEFAULT_TENANT
    """The tenant of every end user, when there is no `tenant_claim`."""


class EndUsersConfig(Section):
    monthly_dollars: Dollars | None = Decimal(5)
    """The most that one end user may spend in a calendar month, in UTC."""
    requests_per_minute: PositiveInt | None = 60
    """The calls that one end user may start in a minute."""


class ServerConfig(Section):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port = 7340
    """The gRPC port. 0 takes a free one."""
    http_port: Port = 7341
    """The port of the console, the HTTP API and the metrics. 0 takes a free one."""
    probe_port: Port | None = None
    """A plaintext port that serves gRPC health alone, for probes that cannot speak TLS."""
    cors_origins: list[str] = Field(default_factory=list)
    """Web origins that may call the HTTP port, such as https://app.example.com."""
    open_metrics: bool = False
    """Whether /metrics needs no key. It shows every tenant's spend, so it takes one otherwise."""
    peers: PeersConfig = PeersConfig()
    tls: TlsConfig | None = None
    jwt: JwtConfig | None = None
    """Lets end users sign in with tokens from an OIDC service."""
    end_users: EndUsersConfig = EndUsersConfig()
    connection_seconds: PositiveFloat = 60
    """How long a connection takes new calls before its client looks for replicas again. Open calls go on."""
    drain_seconds: NonNegativeFloat = 20
    """How long open calls may go on after SIGTERM."""
    log_format: Literal["auto", "text", "json"] = "auto"
    """`auto` is text on a terminal and JSON elsewhere."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug` adds the text of exceptions, which can quote a prompt."""


class TenantConfig(Section):
    providers: list[str] | None = None
    """The providers that it may use. All, when not set."""
    monthly_dollars: Dollars | None = None
    """The most that it may spend in a calendar month, in UTC."""
    requests_per_minute: PositiveInt | None = None
    """The calls that its keys and end users together may start in a minute."""
