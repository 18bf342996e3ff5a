"""`@segue.tool`, and the one way that such a function is run, in ToolHost and in a worker alike."""

import asyncio
import contextvars
import functools
import importlib.util
import inspect
import logging
import re
import sys
import threading
import traceback
import typing
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, TypeVar, overload

from segue import pb
from segue.errors import ConfigError, InvalidRequestError, LimitError, SegueError, ToolExecutionError

if TYPE_CHECKING:
    from pydantic import BaseModel

P = ParamSpec("P")
R = TypeVar("R")
Approval = Literal["staff", "user"]

APPROVERS = {None: pb.APPROVER_UNSPECIFIED, "staff": pb.APPROVER_STAFF, "user": pb.APPROVER_USER}
TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
SHORTEST_SECRET = 8  # shorter metadata values, such as `en`, would match ordinary words

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ToolContext:
    """On whose behalf a tool is called. A parameter of this type receives it, and no model sees it."""

    tenant: str = ""
    user_id: str = ""
    run_id: str = ""
    agent_id: str = ""
    conversation_id: str = ""
    idempotency_key: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set when nobody waits any more. A thread cannot be interrupted, so a long sync tool checks it."""


@dataclass(frozen=True)
class ToolResult:
    """What a tool returns when a string or a JSON value does not say enough."""

    message: str = ""
    data: Any = None
    success: bool = True
    final: bool = False
    """The message is the agent's answer, so the model is not called again."""
    sources: Sequence[pb.Source] = ()


class Tool(Generic[P, R]):
    """A function that a model may call. Calling it from Python calls the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        idempotent: bool = False,
        approval: Approval | None = None,
        timeout: float | None = None,
    ) -> None:
        if not callable(function):
            raise ConfigError("@segue.tool takes its options by name, as in @segue.tool(name=…).")
        functools.update_wrapper(self, function)
        self.function = function
        self.name = name or function.__name__
        if not TOOL_NAME.fullmatch(self.name):
            raise ConfigError(f"Tool name {self.name!r} must be at most 64 letters, digits, `_` and `-`.")
        if approval not in APPROVERS:
            raise ConfigError(f'Tool {self.name}: approval must be "staff" or "user", not {approval!r}.')
        if timeout is not None and not timeout > 0:
            raise ConfigError(f"Tool {self.name}: timeout must be more than 0 seconds.")
        self._options = pb.Tool(idempotent=idempotent, approver=APPROVERS[approval], timeout_seconds=timeout)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @functools.cached_property
    def definition(self) -> pb.Tool:
        """Its name, its docstring and the JSON Schema of its parameters."""
        definition = pb.Tool(
            name=self.name,
            description=inspect.getdoc(self.function) or "",
            parameters_json=self._parameters.schema_json,
        )
        definition.MergeFrom(self._options)
        return definition

    async def run(self, request: pb.CallToolRequest) -> pb.ToolResult:
        """Serves one call. Whatever goes wrong becomes a failed result; only cancellation is raised."""
        context = _context_of(request.context)
        function: Callable[..., Any] = self.function
        try:
            call = functools.partial(function, **self._parameters.bind(request.arguments_json, context))
            value = call() if inspect.iscoroutinefunction(function) else await _in_own_thread(call)
            return _result_of(await value if inspect.isawaitable(value) else value)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                context.cancelled.set()
                raise asyncio.CancelledError from None
            return self._failure(error, context)

    @functools.cached_property
    def _parameters(self) -> "_Parameters":
        try:
            return _Parameters(self.function)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise ConfigError(f"The parameters of tool {self.name} have no JSON Schema: {cause}") from error

    def _failure(self, error: BaseException, context: ToolContext) -> pb.ToolResult:
        if not isinstance(error, SegueError):
            log.warning("%s", without_metadata("".join(traceback.format_exception(error)), context.metadata))
            error = ToolExecutionError(f"Tool {self.name} raised {type(error).__name__}: {_valid(error)}")
        return failure(self.name, error)


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    idempotent: bool = False,
    approval: Approval | None = None,
    timeout: float | None = None,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Makes a typed function, sync or async, a tool. Its docstring tells the model when to call it.

    `idempotent` lets segue repeat a call whose outcome was lost. `approval` pauses the run until
    staff, or the user, allows the call. `timeout` is in seconds.
    """
    return Tool(function, **options) if function else functools.partial(Tool, **options)


def as_tool(value: object) -> Tool[..., Any]:
    """Refuses a function that lacks its decorator."""
    if not isinstance(value, Tool):
        raise ConfigError(
            f"{getattr(value, '__name__', value)} is no tool. Mark the function with @segue.tool."
        )
    return value


def failure(name: str, error: SegueError, *, outcome_unknown: bool = False) -> pb.ToolResult:
    """The result of a call of tool `name` that ended in `error`."""
    result = pb.ToolResult(message=error.detail.message, error=error.detail, outcome_unknown=outcome_unknown)
    result.error.tool = name
    return result


def within_size(name: str, result: pb.ToolResult, most: int) -> pb.ToolResult:
    """`result`, or a failure in its place when it has more than `most` bytes."""
    if result.ByteSize() <= most:
        return result
    return failure(name, LimitError(f"Tool {name} ran, but its result is over {most} bytes. Ask for less."))


def without_metadata(text: str, metadata: Mapping[str, str]) -> str:
    """`text` without the values of a request's metadata, which may be the user's own tokens."""
    for value in metadata.values():
        if len(value) >= SHORTEST_SECRET:
            text = text.replace(value, "[metadata]")
    return text


def load_tools(path: Path) -> list[Tool[..., Any]]:
    """Runs a Python file, which may import its neighbours, and returns its tools."""
    spec = importlib.util.spec_from_file_location(f"segue_tools_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise ConfigError(f"{path} is not a Python file. Name one with functions marked @segue.tool.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == spec.origin]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise ConfigError(f"{place}: {type(error).__name__}: {error}") from error
    tools = [value for value in vars(module).values() if isinstance(value, Tool)]
    if not tools:
        raise ConfigError(f"{path} has no tools. Mark a function with @segue.tool.")
    return list(dict.fromkeys(tools))


class _Parameters:
    """A function's parameters, as a schema for the model and as typed values for the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        from pydantic import Field, create_model
        from pydantic.json_schema import GenerateJsonSchema
        from pydantic_core import to_json

        class Untitled(GenerateJsonSchema):
            def field_title_should_be_set(self, schema: object) -> bool:
                return False  # titles only repeat the names, and cost tokens

        hints = typing.get_type_hints(function, include_extras=True)
        self._context_names = []
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"`{parameter}` must be a parameter that can be passed by name.")
            if hints.get(name) in (ToolContext, ToolContext | None):
                self._context_names.append(name)
                continue
            # The alias frees names that pydantic keeps for itself, such as `json`.
            annotation = typing.Annotated[hints.get(name, Any), Field(alias=name)]  # type: ignore[valid-type]
            fields[f"p_{name}"] = (
                annotation,
                ... if parameter.default is parameter.empty else parameter.default,
            )
        self._model: type[BaseModel] = create_model("Arguments", __config__={"extra": "forbid"}, **fields)
        schema = self._model.model_json_schema(schema_generator=Untitled)
        del schema["title"]
        self.schema_json = to_json(schema).decode()

    def bind(self, arguments_json: str, context: ToolContext) -> dict[str, Any]:
        from pydantic import ValidationError

        try:
            arguments = self._model.model_validate_json(arguments_json or "{}")
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
            raise InvalidRequestError(f"Bad arguments: {faults}. Mend them and call again.") from None
        values = {name.removeprefix("p_"): value for name, value in arguments}
        return values | dict.fromkeys(self._context_names, context)


def _context_of(sent: pb.ToolContext) -> ToolContext:
    ids = sent.tenant, sent.user_id, sent.run_id, sent.agent_id, sent.conversation_id, sent.idempotency_key
    return ToolContext(*ids, metadata=dict(sent.metadata))


def _result_of(value: object) -> pb.ToolResult:
    from pydantic_core import to_json

    if not isinstance(value, ToolResult):
        value = "Done." if value is None else value
        value = ToolResult(value) if isinstance(value, str) else ToolResult(data=value)
    return pb.ToolResult(
        success=value.success,
        message=_valid(value.message),
        data_json="" if value.data is None else to_json(value.data, inf_nan_mode="null").decode(),
        final=value.final,
        sources=value.sources,
    )


def _valid(text: object) -> str:
    """Protobuf refuses lone surrogates."""
    return str(text).encode(errors="replace").decode()


async def _in_own_thread(call: Callable[[], R]) -> R:
    """Not a pool's thread: calls that hang would fill the pool, and keep the process from exiting."""
    outcome: Future[tuple[Any, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result((call(), None))
        except BaseException as error:  # carried as a value, since a future refuses StopIteration
            outcome.set_result((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    value, error = await asyncio.wrap_future(outcome)
    if error:
        raise error
    return typing.cast(R, value)
