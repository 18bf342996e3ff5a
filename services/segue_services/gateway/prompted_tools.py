"""Tools for a model that has no native calls: described in the prompt, and read from its JSON reply."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import orjson

from segue import pb
from segue_services.core.messages import text_message
from segue_services.gateway import prompts
from segue_services.gateway.provider import Call, Provider
from segue_services.gateway.reply import Reply

_CALL = re.compile(r'(?:```(?:json)?\s*|<tool_call>\s*)?\{\s*"(?:tool|name)"\s*:')
_MAY_BECOME_CALL = re.compile(r'(?:`{1,3}[json]{0,4}\s*|<[tol_ca]{0,9}>?\s*)?(?:\{\s*(?:"\w{0,6}"?\s*)?)?\Z')
_BETWEEN_CALLS = re.compile(r"(?:\s|,|```|</tool_call>)*")
_ANSWER = re.compile(r'\s*\{\s*"answer"\s*:\s*"')
_REFERENCE = re.compile(r'"\$ref"\s*:\s*"#/\$defs/')
_WHOLE_CHARACTERS = re.compile(r'(?:[^"\\]+|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])*+')


def describe_tools(call: Call) -> "CallReader | None":
    """Rewrites `call` into plain text. Returns the reader of its reply, if that may hold a call."""
    call.messages = [_as_text(message) for message in call.messages]
    tools, must_call, call.tools = call.tools, call.tool_choice == pb.TOOL_CHOICE_REQUIRED, ()
    if not tools or call.tool_choice == pb.TOOL_CHOICE_NONE:
        return None
    lines = (f"- {t.name}: {t.description} Arguments: {t.parameters_json or 'none'}" for t in tools)
    call.instruct(prompts.TOOLS.format(tools="\n".join(lines)))
    # Where output can be held to a schema, the model can write nothing but a valid call or an answer.
    held = call.abilities.json_schema and not call.json and call.messages[-1].role == pb.ROLE_USER
    call.instruct(
        prompts.MUST_CALL if must_call else prompts.MAY_ANSWER_IN_JSON if held else prompts.MAY_ANSWER
    )
    if held or call.schema_json:
        answer = orjson.loads(call.schema_json) if call.schema_json else _object(answer={"type": "string"})
        call.json, call.schema_json = True, _either(list(tools), None if must_call else answer)
    return CallReader(wrapped_answer=held)


def _either(tools: list[pb.Tool], answer: Any) -> str:
    parameters = [_apart(tool.parameters_json or '{"type": "object"}', f"{tool.name}-") for tool in tools]
    choices = [_object(tool={"const": t.name}, arguments=p) for t, p in zip(tools, parameters, strict=True)]
    definitions = {k: v for schema in (*parameters, answer or {}) for k, v in schema.pop("$defs", {}).items()}
    schema = {"anyOf": choices + ([answer] if answer else [])}
    return orjson.dumps(schema | ({"$defs": definitions} if definitions else {})).decode()


def _apart(schema_json: str, prefix: str) -> Any:
    """The schema with its definitions renamed, since another tool's may have the same names."""
    schema = orjson.loads(_REFERENCE.sub(rf"\g<0>{prefix}", schema_json))
    return schema | {"$defs": {prefix + name: part for name, part in schema.get("$defs", {}).items()}}


def _object(**properties: Any) -> dict[str, Any]:
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _as_text(message: pb.Message) -> pb.Message:
    lines = []
    for part in message.parts:
        if part.HasField("tool_call"):
            lines.append(f'{{"tool": "{part.tool_call.name}", "arguments": {part.tool_call.arguments_json}}}')
        elif part.HasField("tool_reply"):
            lines.append(prompts.TOOL_RESULT.format(name=part.tool_reply.name, text=part.tool_reply.text))
    if not lines:
        return message
    role = pb.ROLE_USER if message.role == pb.ROLE_TOOL else message.role
    return text_message(role, "\n".join([*(part.text for part in message.parts if part.text), *lines]))


class CallReader:
    """Lets an answer stream, and holds back a call, which may begin any line, until the reply ends."""

    def __init__(self, wrapped_answer: bool) -> None:
        self._held = ""
        self._call: list[str] = []
        self._at_line_start = True
        self._read = self._read_wrapper if wrapped_answer else self._read_text

    async def stream(self, provider: Provider, call: Call, reply: Reply) -> AsyncGenerator[None, None]:
        raw = Reply()

        def pass_on() -> None:
            reasoning, text = raw.take()
            if reasoning:
                reply.think(reasoning)
            if text:
                self._read(text, reply)
            reply.usage, reply.billed, reply.cost_nanos = raw.usage, raw.billed, raw.cost_nanos

        try:
            async with aclosing(provider.stream(call, raw)) as stream:
                async for _ in stream:
                    pass_on()
                    yield
        finally:
            pass_on()
            if raw.finish:
                self._end(reply)
                reply.finish = raw.finish

    def _read_wrapper(self, text: str, reply: Reply) -> None:
        self._held += text
        if opening := _ANSWER.match(self._held):
            text, self._held, self._read = self._held[opening.end() :], "", self._read_answer
            self._read(text, reply)
        elif not _MAY_BECOME_CALL.match(self._held.lstrip().removesuffix(" ").removesuffix(":")):
            text, self._held, self._read = self._held, "", self._read_text
            self._read(text, reply)

    def _read_answer(self, text: str, reply: Reply) -> None:
        """Decodes a JSON string as it comes."""
        held = self._held + text
        whole = match[0] if (match := _WHOLE_CHARACTERS.match(held)) else ""
        reply.write(json.loads(f'"{whole}"', strict=False))
        self._held = held[len(whole) :]
        if self._held.startswith('"'):
            self._held, self._read = "", lambda text, reply: None

    def _read_text(self, text: str, reply: Reply) -> None:
        text, self._held, start = self._held + text, "", 0
        while start < len(text):
            if self._at_line_start and _CALL.match(text, start):
                self._read = self._read_call
                self._read(text[start:], reply)
                break
            if self._at_line_start and len(text) - start < 100 and _MAY_BECOME_CALL.match(text, start):
                self._held = text[start:]
                break
            end = text.find("\n", start) + 1
            self._at_line_start = bool(end) or (self._at_line_start and text[start:].isspace())
            start = end or len(text)
        reply.write(text[:start])

    def _read_call(self, text: str, reply: Reply) -> None:
        self._call.append(text)
        reply.size += len(text)  # budgets draw on it while it is held

    def _end(self, reply: Reply) -> None:
        text, start = "".join(self._call), 0
        reply.size -= len(text)
        while opening := _CALL.match(text, start):
            try:
                value, end = json.JSONDecoder().raw_decode(text, text.index("{", opening.start()))
            except (ValueError, RecursionError):
                if '"tool"' in opening[0]:
                    reply.call("", "{")  # cut, so it is dropped and the reply ends as too long
                    return
                break
            name = value.get("tool", value.get("name") if "arguments" in value else None)
            if not isinstance(name, str):
                break
            reply.call(name, json.dumps(value.get("arguments")))
            start = gap.end() if (gap := _BETWEEN_CALLS.match(text, end)) else end
        if not start:  # what follows a call is the model's guess at its result
            reply.write(text or self._held)
