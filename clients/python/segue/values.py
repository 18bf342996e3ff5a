"""Turns plain Python values into the messages of a request."""

import json
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from google.protobuf.message import Message

from segue import pb
from segue.errors import InvalidRequestError, LimitError
from segue.tools import Tool, as_tool

DOCUMENT_SUFFIXES = frozenset({".pdf", ".docx", ".csv", ".tsv", ".txt", ".md", ".rst"})  # taken from a folder
MAX_ATTACHED_BYTES = 256 << 20  # a guard for this process; the server's own limit is lower by default

M = TypeVar("M", bound=Message)


class HasSchema(Protocol):
    """Such as a pydantic model."""

    def model_json_schema(self) -> dict[str, Any]: ...


Names = str | Iterable[str]
ModelLike = str | Mapping[str, Any] | pb.ModelSettings | None
MessageLike = str | Mapping[str, Any] | pb.Message
PlanLike = pb.Plan | Mapping[str, Any] | Iterable[Mapping[str, Any]]
SchemaLike = Mapping[str, Any] | HasSchema | None
ToolLike = Mapping[str, Any] | pb.Tool | Tool[..., Any]
FileLike = str | os.PathLike[str] | pb.File
ImageLike = str | os.PathLike[str] | pb.Image
Dollars = float | Decimal | None
ClashName = Literal["fail", "replace", "ignore"]
StatusName = Literal["running", "needs_approval", "done", "failed", "cancelled"]
UsageKeyName = Literal["day", "agent", "role", "model", "provider", "user", "key", "tenant"]


def several(values: Any) -> list[Any]:
    """A list, also of one value given bare: a string is never read as its letters."""
    return [values] if isinstance(values, str | os.PathLike | Mapping | Message | Tool) else list(values)


def enum(kind: Any, name: str | None) -> Any:
    """The value that `name` stands for, as in `enum(pb.Tier, "simple")`. None is the unspecified one."""
    if name is None:
        return 0
    known = _values_by_name(kind)
    if name not in known:
        raise InvalidRequestError(f"{name!r} is no {kind.DESCRIPTOR.name}. Use one of: {', '.join(known)}.")
    return known[name]


def _values_by_name(kind: Any) -> dict[str, int]:
    return {enum_name(kind, value): value for value in kind.values() if value}


def enum_name(kind: Any, value: int) -> str:
    """The reverse of `enum`."""
    prefix = re.sub(r"(?<=.)(?=[A-Z])", "_", kind.DESCRIPTOR.name).upper()
    name: str = kind.Name(value) if value in kind.values() else str(value)
    return name.removeprefix(f"{prefix}_").lower()


def budget(max_tokens: int | None = None, max_dollars: Dollars = None) -> pb.Budget | None:
    if max_tokens is None and max_dollars is None:
        return None
    nanos = None if max_dollars is None else _nanos(max_dollars)
    return _build(pb.Budget, {"max_tokens": max_tokens, "max_cost_nanos": nanos})


def _nanos(dollars: float | Decimal) -> int:
    with suppress(InvalidOperation):  # as for NaN
        if 0 <= (exact := Decimal(str(dollars))) < 10**9:
            return int(exact * 10**9)
    raise InvalidRequestError("A budget in dollars must be a number from 0 to under a billion.")


def model(value: ModelLike) -> pb.ModelSettings | None:
    """From a tier, `provider/model`, or the fields of `ModelSettings`."""
    if isinstance(value, str):
        tiers = _values_by_name(pb.Tier)
        if "/" not in value and value not in tiers:
            raise InvalidRequestError(
                f"Give the model {value!r} as provider/model, or a tier: {', '.join(tiers)}."
            )
        value = {"name" if "/" in value else "tier": value}
    return _build(pb.ModelSettings, value) if isinstance(value, Mapping) else value


def message(value: MessageLike, images: ImageLike | Iterable[ImageLike] = ()) -> pb.Message:
    """From the user's text, or `{"role": …, "content": …}`."""
    if isinstance(value, str):
        value = {"role": "user", "content": value}
    if (
        isinstance(value, Mapping)
        and value.keys() == {"role", "content"}
        and isinstance(value["content"], str)
    ):
        parts = [pb.Part(text=value["content"])] if value["content"] else []
        value = pb.Message(role=enum(pb.Role, value["role"]), parts=parts)
    if not isinstance(value, pb.Message):
        raise InvalidRequestError("A message is text, a pb.Message, or a dict of `role` and text `content`.")
    return pb.Message(
        role=value.role, parts=[*value.parts, *(pb.Part(image=_image(i)) for i in several(images))]
    )


def plan(value: PlanLike) -> pb.Plan:
    """From a list of dicts with the fields of `PlanAgent`, bare or under `agents`."""
    if isinstance(value, pb.Plan):
        return value
    members = several(value.get("agents", value) if isinstance(value, Mapping) else value)
    if not all(isinstance(member, Mapping) for member in members):
        raise InvalidRequestError("A plan is a pb.Plan, or a list of dicts with `id`, `role` and `task`.")
    return pb.Plan(agents=[_build(pb.PlanAgent, member) for member in members])


def tool(value: ToolLike) -> pb.Tool:
    """From an `@segue.tool` function, or `{"name": …, "description": …, "parameters": SCHEMA}`."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, pb.Tool) else as_tool(value).definition
    fields = dict(value)
    return _build(pb.Tool, {"parameters_json": schema(fields.pop("parameters", None))} | fields)


def schema(value: SchemaLike) -> str:
    if value is None or isinstance(value, Mapping):
        return json_text(value)
    if not hasattr(value, "model_json_schema"):
        raise InvalidRequestError("A schema is a JSON Schema as a dict, or a pydantic model.")
    return json_text(value.model_json_schema())


def metadata(value: Mapping[str, str] | None) -> Mapping[str, str] | None:
    for name, text in (value or {}).items():
        if not (isinstance(name, str) and isinstance(text, str)):
            raise InvalidRequestError(f"The names and values of metadata must be strings. See {name!r}.")
    return value


def json_text(value: object) -> str:
    try:
        return "" if value is None else json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequestError(f"This value has no JSON form: {error}.") from None


def files(values: FileLike | Iterable[FileLike]) -> list[pb.File]:
    """Reads files and folders. A file in a folder is named by its path from there."""
    found: dict[str, pb.File] = {}
    room = MAX_ATTACHED_BYTES
    for value in several(values):
        for file in [value] if isinstance(value, pb.File) else _documents(Path(value)):
            if (room := room - file.ByteSize()) < 0:
                raise LimitError(f"The files hold over {MAX_ATTACHED_BYTES >> 20} MiB. Attach fewer.")
            if found.setdefault(file.name, file) != file:
                raise InvalidRequestError(
                    f"Two files are named {file.name}. Rename one, or attach their folder."
                )
    return list(found.values())


def _documents(path: Path) -> Iterator[pb.File]:
    if not path.is_dir():
        yield pb.File(name=path.name, data=_read(path))
        return
    names = []
    for folder, subfolders, entries in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        # Hidden files, Word's lock files and links to elsewhere are not what the user means to send.
        visible = [Path(folder, name) for name in entries if not name.startswith((".", "~$"))]
        names += [
            f for f in visible if f.suffix.lower() in DOCUMENT_SUFFIXES and f.is_file() and not f.is_symlink()
        ]
    if not names:
        raise InvalidRequestError(f"{path} holds no documents ({', '.join(sorted(DOCUMENT_SUFFIXES))}).")
    for file in sorted(names):
        yield pb.File(name=Path(path.resolve().name, file.relative_to(path)).as_posix(), data=_read(file))


def _image(value: ImageLike) -> pb.Image:
    if isinstance(value, pb.Image):
        return value
    path = Path(value)
    media_type = "image/webp" if path.suffix.lower() == ".webp" else mimetypes.guess_type(path)[0] or ""
    if not media_type.startswith("image/"):
        raise InvalidRequestError(f"{path} is not named as an image. Use a .png, .jpg, .gif or .webp file.")
    return pb.Image(media_type=media_type, data=_read(path))


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_ATTACHED_BYTES:
            raise LimitError(f"{path} holds over {MAX_ATTACHED_BYTES >> 20} MiB. Attach a smaller file.")
        with path.open("rb") as file:
            return file.read(MAX_ATTACHED_BYTES + 1)
    except OSError as error:
        raise InvalidRequestError(f"Cannot read {path}: {error.strerror}.") from None


def _build(kind: type[M], values: Mapping[str, Any]) -> M:
    fields = dict(values)
    if isinstance(fields.get("tier"), str):
        fields["tier"] = enum(pb.Tier, fields["tier"])
    for name in fields.keys() & {"depends_on", "stop"}:
        fields[name] = several(fields[name])
    try:
        if isinstance(fields.get("budget"), Mapping):
            fields["budget"] = budget(**fields["budget"])
        return kind(**fields)
    except (TypeError, ValueError) as error:
        raise InvalidRequestError(f"Not a valid {kind.__name__}: {error}") from None
