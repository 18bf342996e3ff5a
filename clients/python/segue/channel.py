"""How any Python caller reaches a segue process: address, key, TLS, channel options and errors."""

import ipaddress
import json
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

import grpc
from google.protobuf.message import DecodeError
from google.rpc import status_pb2

from segue import errors, pb

DEFAULT_ADDRESS = "127.0.0.1:7340"
USER_HEADER = "segue-user-id"
STATUS_TRAILER = "grpc-status-details-bin"
KEEPALIVE_MS = 20_000  # a server must allow pings this often
CHANNEL_OPTIONS: tuple[tuple[str, int | str], ...] = (
    # The server limits a request. A reply may be larger: a finished run holds every agent's work.
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # An error travels in trailers, and may hold a model's raw output.
    ("grpc.max_metadata_size", 16 << 20),
    ("grpc.absolute_max_metadata_size", 16 << 20),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 20_000),  # this one, a minute by default, is what ends a silent connection
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
)

Headers = tuple[tuple[str, str], ...]

# For a status that segue did not write, such as a proxy's or gRPC's own.
_PLAIN_ERRORS = {
    grpc.StatusCode.UNAVAILABLE: errors.UnavailableError,
    grpc.StatusCode.UNKNOWN: errors.UnavailableError,  # a stream that was cut, or a proxy's HTTP 500
    grpc.StatusCode.CANCELLED: errors.UnavailableError,
    grpc.StatusCode.DEADLINE_EXCEEDED: errors.UnavailableError,
    grpc.StatusCode.UNAUTHENTICATED: errors.UnauthenticatedError,
    grpc.StatusCode.PERMISSION_DENIED: errors.PermissionDeniedError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.LimitError,
    grpc.StatusCode.INVALID_ARGUMENT: errors.InvalidRequestError,
    grpc.StatusCode.UNIMPLEMENTED: errors.ConfigError,
}


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca` the public roots are trusted; `cert` and `key` are for mutual TLS."""

    ca: str | Path | None = None
    cert: str | Path | None = None
    key: str | Path | None = None

    @classmethod
    def from_environment(cls) -> "Tls | None":
        files = [os.environ.get(f"SEGUE_TLS_{name}") for name in ("CA", "CERT", "KEY")]
        return cls(*files) if any(files) else None

    def credentials(self) -> grpc.ChannelCredentials:
        try:
            ca, key, cert = (Path(f).read_bytes() if f else None for f in (self.ca, self.key, self.cert))
        except OSError as error:
            raise errors.ConfigError(
                f"Cannot read the TLS file {error.filename}: {error.strerror}."
            ) from None
        if bool(key) != bool(cert):
            raise errors.ConfigError("Mutual TLS needs both a certificate and its key.")
        return grpc.ssl_channel_credentials(ca, key, cert)


def find_address(address: str | None = None) -> str:
    """`address`, else SEGUE_ADDRESS, else a server on this machine."""
    return (address or os.environ.get("SEGUE_ADDRESS") or DEFAULT_ADDRESS).strip()


def find_api_key(api_key: str | None = None, address: str = DEFAULT_ADDRESS) -> str:
    """`api_key`, else SEGUE_API_KEY, else `$SEGUE_HOME/api_key`, which is never sent to another machine."""
    key = api_key or os.environ.get("SEGUE_API_KEY", "")
    if not key and is_local(address):
        file = Path(os.environ.get("SEGUE_HOME") or "~/.segue").expanduser() / "api_key"
        key = file.read_text("utf-8-sig", "replace") if os.access(file, os.R_OK) else ""
    return key.strip()


def is_local(address: str) -> bool:
    host = _target(address).rpartition(":")[0].strip("[]")
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", "unix")
    return ip.is_loopback or ip.is_unspecified


def headers(api_key: str, user: str = "") -> Headers:
    """The metadata of a call made with `api_key`, on behalf of `user` if one is given."""
    if not (api_key.isascii() and api_key.isprintable()):
        raise errors.UnauthenticatedError("The API key holds characters that no key has. Copy it again.")
    pairs = {"authorization": api_key and f"Bearer {api_key}", USER_HEADER: quote(user, safe="")}
    return tuple((name, value) for name, value in pairs.items() if value)


def open_channel(address: str, tls: Tls | None = None) -> grpc.aio.Channel:
    """A channel to `host:port`. It has TLS with `tls`; a leading `https://` or `http://` overrides that."""
    channel: grpc.aio.Channel = _open(grpc.aio, address, tls)
    return channel


def open_blocking_channel(address: str, tls: Tls | None = None) -> grpc.Channel:
    channel: grpc.Channel = _open(grpc, address, tls)
    return channel


def _open(flavour: ModuleType, address: str, tls: Tls | None) -> Any:
    options = (*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not is_local(address))))
    if address.startswith("https://") or (tls and not address.startswith("http://")):
        return flavour.secure_channel(_target(address), (tls or Tls()).credentials(), options)
    return flavour.insecure_channel(_target(address), options)


def decode_error(failure: grpc.RpcError, address: str = "") -> errors.SegueError:
    """The typed error behind a failed call to `address`."""
    if detail := _detail_of(failure):
        return errors.from_detail(detail)
    kind = _PLAIN_ERRORS.get(failure.code(), errors.SegueError)
    cause, where = failure.details() or failure.code().name, f" at {address}" if address else ""
    if failure.code() == grpc.StatusCode.INTERNAL and not failure.trailing_metadata():
        # This is how gRPC reports a write to a call that has just ended, whatever ended it.
        return errors.UnavailableError(f"The connection to segue{where} broke.")
    if kind is errors.UnavailableError:
        return kind(f"Cannot reach segue{where}. Check that `segue serve` runs, with gRPC there. ({cause})")
    if kind is errors.LimitError and "larger than max" in cause:
        return kind(f"The request is too large. Send less, or raise limits.request_bytes. ({cause})")
    return kind(cause)


def _detail_of(failure: grpc.RpcError) -> pb.Error | None:
    trailers: Any = failure.trailing_metadata() or ()
    status = next((value for name, value in trailers if name == STATUS_TRAILER), None)
    if not isinstance(status, bytes):
        return None
    detail = pb.Error()
    try:
        found = any(packed.Unpack(detail) for packed in status_pb2.Status.FromString(status).details)
    except DecodeError:
        return None
    return detail if found else None


def _target(address: str) -> str:
    return address.removeprefix("https://").removeprefix("http://").rstrip("/")
