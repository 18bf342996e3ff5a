"""Checks a request, and fits it to the model that an attempt goes to."""

import math
import re

import orjson

from segue import pb
from segue.errors import InvalidRequestError, LimitError
from segue_services.config.limits import Limits
from segue_services.core.messages import text_message
from segue_services.core.nesting import nests_too_deep
from segue_services.gateway.history import repaired
from segue_services.gateway.prompts import MUST_CALL, continuation, json_instruction
from segue_services.gateway.provider import Call
from segue_services.gateway.upstream import Target

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_RANGES = {
    "temperature": (0, 5),
    "top_p": (0, 1),
    "top_k": (0, math.inf),
    "max_output_tokens": (1, math.inf),
    "timeout_seconds": (0.001, 7 * 86_400),
}


def check_request(request: pb.GenerateRequest, limits: Limits) -> None:
    """Refuses what no provider would take. JSON that passes here can be sent on as it was written."""
    parts = [part for message in request.messages for part in message.parts]
    if not any(part.text or part.WhichOneof("content") in ("image", "tool_reply") for part in parts):
        raise InvalidRequestError("messages holds nothing to answer. Send at least one part with text.")
    for part in parts:
        if part.tool_call.arguments_json:
            check_object("A tool call's arguments_json", part.tool_call.arguments_json, limits)
        if part.HasField("image") and not (part.image.data and part.image.media_type.startswith("image/")):
            raise InvalidRequestError("An image needs its data, and a media_type such as image/png.")
    for tool in request.tools:
        if not _TOOL_NAME.fullmatch(tool.name):
            raise InvalidRequestError(f"The tool name {tool.name[:80]!r} must be 1 to 64 of A-Z a-z 0-9 _ -.")
        if tool.parameters_json:
            check_object(f"parameters_json of {tool.name}", tool.parameters_json, limits)
    if request.output_schema_json:
        check_object("output_schema_json", request.output_schema_json, limits)
    if request.tool_choice == pb.TOOL_CHOICE_REQUIRED and not request.tools:
        raise InvalidRequestError("tool_choice requires a call, but the request offers no tools.")
    for field, value in request.model.ListFields():
        least, most = _RANGES.get(field.name, (None, None))
        if least is not None and not least <= value <= most:
            raise InvalidRequestError(f"model.{field.name} must be from {least} to {most}, not {value}.")


def check_object(name: str, text: str, limits: Limits) -> None:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidRequestError(f"{name} is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequestError(f"{name} must be a JSON object.")
    if nests_too_deep(text, value, limits.nesting):
        raise LimitError(f"{name} nests deeper than limits.nesting ({limits.nesting}).")


def wants_json(request: pb.GenerateRequest) -> bool:
    return request.json or bool(request.output_schema_json)


def _may_be_object(request: pb.GenerateRequest) -> bool:
    """JSON mode can write nothing else."""
    return bool(orjson.loads(request.output_schema_json or "{}").get("type", "object") == "object")


def fit(request: pb.GenerateRequest, target: Target, written: str, limits: Limits) -> tuple[Call, list[str]]:
    """The call that asks `target` to go on from `written`, and the settings that it had to leave out."""
    can = target.abilities
    system, messages = repaired(
        request.messages, target.upstream.name if target.signed else "-", target.model
    )
    if written:
        messages.append(text_message(pb.ROLE_ASSISTANT, written))
        if not can.prefill:
            messages.append(text_message(pb.ROLE_USER, continuation(written)))
    call = Call(target.model, can, system, messages, pb.ModelSettings(), request.tools, request.tool_choice)
    call.most_event_bytes = limits.provider_event_bytes
    call.settings.CopyFrom(request.model)
    dropped = [field.name for field, _ in request.model.ListFields() if field.name in can.refuses]
    for name in dropped:
        call.settings.ClearField(name)  # type: ignore[arg-type]
    if call.tool_choice == pb.TOOL_CHOICE_REQUIRED and can.tools and not can.forced_tools:
        call.tool_choice = pb.TOOL_CHOICE_UNSPECIFIED
        call.instruct(MUST_CALL)
        dropped.append("tool_choice")
    if wants_json(request):
        if can.json_with_tools or not (request.tools and can.tools):
            call.schema_json = request.output_schema_json if can.json_schema else ""
            call.json = bool(call.schema_json) or (can.json_mode and _may_be_object(request))
        if not call.schema_json:
            call.instruct(json_instruction(request.output_schema_json))
    return call, dropped
