"""What is sent: bodies against the official SDKs' types, dialects and repaired history."""

import inspect
import json
import re
import typing
from collections.abc import Iterator
from functools import cache

import pytest
from pydantic import TypeAdapter, ValidationError

from segue import pb
from segue_services.core.messages import text_message
from segue_services.gateway.wire.gemini import UNSIGNED
from tests.gateway.support import (
    SCHEMA,
    SETTINGS,
    Raw,
    ask,
    chunk,
    needs_recordings,
    recorded_config,
    recording,
    refuses,
    sent,
    sse,
    user,
)

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    pb.Tool(name="weather", description="Looks.", parameters_json=json.dumps(PARAMETERS)),
    pb.Tool(name="now"),
]
IMAGE = pb.Part(image=pb.Image(media_type="image/png", data=b"\x89PNG"))


def calls(*ids, text=""):
    parts = [
        pb.Part(tool_call={"id": id, "name": "weather", "arguments_json": '{"city": "Oslo"}'}) for id in ids
    ]
    return pb.Message(role=pb.ROLE_ASSISTANT, parts=[pb.Part(text=text), *parts])


def results(*ids):
    parts = [pb.Part(tool_reply={"call_id": id, "name": "weather", "text": f"result {id}"}) for id in ids]
    return pb.Message(role=pb.ROLE_TOOL, parts=parts)


FOREIGN = pb.Part(
    reasoning="FOREIGN", opaque={"provider": "x", "model": "y", "data_json": '{"signature": "FOREIGN"}'}
)
HISTORY = [
    text_message(pb.ROLE_SYSTEM, "Be brief."),
    pb.Message(role=pb.ROLE_USER, parts=[pb.Part(text="What is this?"), IMAGE]),
    pb.Message(
        role=pb.ROLE_ASSISTANT, parts=[FOREIGN, *calls("functions.Bash:0", "x" * 90, text="Looking.").parts]
    ),
    results("functions.Bash:0"),
    text_message(pb.ROLE_ASSISTANT, " "),
    user("And tomorrow?"),
]


def strictly(kind, value):
    """Validates, and refuses unknown fields. Pydantic checks an iterable only as it is read."""

    def read(node):
        for child in (
            node.values() if isinstance(node, dict) else node if isinstance(node, list | Iterator) else ()
        ):
            read(child)

    read(adapter(kind).validate_python(value, extra="forbid"))


adapter = cache(TypeAdapter)


def check_anthropic(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    strictly(MessageCreateParamsStreaming, body)


def check_chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    strictly(CompletionCreateParamsStreaming, body)


def check_responses(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    strictly(ResponseCreateParamsStreaming, body)


def check_gemini(body):
    from google.genai import types

    kinds = {
        "systemInstruction": types.Content,
        "contents": list[types.Content],
        "tools": list[types.Tool],
        "toolConfig": types.ToolConfig,
        "generationConfig": types.GenerationConfig,
    }
    for name, value in body.items():
        adapter(kinds[name]).validate_json(json.dumps(value), extra="forbid")


def check_cohere(body):
    from cohere.v2.client import V2Client

    kinds = typing.get_type_hints(inspect.unwrap(V2Client.chat_stream)) | {"stream": bool}
    for name, value in body.items():
        strictly(kinds[name], value)


def check_ollama(body):
    from ollama._types import ChatRequest, Message, Options

    # The server has these two, and its Python client does not.
    assert (body.pop("truncate"), body.pop("shift")) == (False, False)
    strictly(ChatRequest, body)
    strictly(Options, body["options"])
    for message in body["messages"]:
        strictly(Message, message | {"images": [{"value": image} for image in message.get("images", ())]})


CHECKS = {
    "anthropic-messages": check_anthropic,
    "openai-chat": check_chat,
    "openai-responses": check_responses,
    "gemini": check_gemini,
    "cohere-v2": check_cohere,
    "ollama-chat": check_ollama,
}


@pytest.mark.parametrize(
    ("name", "api", "model", "path", "header"),
    [
        ("anthropic", "anthropic-messages", "claude-sonnet-5-6", "/messages", "x-api-key: K"),
        ("openai", "openai-responses", "gpt-6.1-terra", "/responses", "authorization: Bearer K"),
        ("openai", "openai-chat", "gpt-4o", "/chat/completions", "authorization: Bearer K"),
        (
            "google",
            "gemini",
            "gemini-3-pro",
            "/models/gemini-3-pro:streamGenerateContent?alt=sse",
            "x-goog-api-key: K",
        ),
        ("cohere", "cohere-v2", "command-a-plus-05-2026", "/v2/chat", "authorization: Bearer K"),
        ("ollama", "ollama-chat", "qwen3.5:2b", "/api/chat", "authorization: Bearer K"),
    ],
)
async def test_bodies_fit_the_official_types(name, api, model, path, header, start, raw):
    server = await start({name: raw.config(api=api, model=model, api_key="K\n")})
    for fields in [
        {},
        {"tools": TOOLS, "model": SETTINGS},
        {"tools": TOOLS, "tool_choice": pb.TOOL_CHOICE_NONE},
        {"tools": TOOLS, "tool_choice": pb.TOOL_CHOICE_REQUIRED},
        {"json": True},
        {"output_schema_json": json.dumps(SCHEMA)},
        {"written_text": "It will be"},
    ]:
        await ask(server.gateway, *HISTORY, **fields)
        body = raw.requests.pop()
        text = json.dumps(body)
        assert raw.heads[-1].startswith(f"POST {path} ") and f"{header}\r\n" in raw.heads[-1]
        assert all(
            word in text for word in ("Be brief.", "iVBORw==", "result functions.Bash:0", "interrupted")
        )
        assert "FOREIGN" not in text and '"functions.Bash:0"' not in text and "x" * 41 not in text
        assert "model" in fields or not re.search(r'temperature|top_?[pk]|"stop', text, re.IGNORECASE)
        CHECKS[api](dict(body))
    with pytest.raises((ValidationError, KeyError)):
        CHECKS[api](body | {"invented": 1})


@needs_recordings
@pytest.mark.parametrize(
    ("name", "signature"),
    [
        ("anthropic/thinking-text-tool", r'"signature": ?"([^"]{20,})"'),
        ("anthropic/redacted-thinking", r'"data": ?"([^"]{20,})"'),
        ("gemini/thought-signed-tool", r'"thoughtSignature": ?"([^"]+)"'),
        ("openai/responses-commentary-then-tool", r'"phase": ?"(commentary)"'),
        ("openai/responses-reasoning-summary", r'(?s)event: \S+item\.done.*?"encrypted_content": ?"([^"]+)"'),
        ("openrouter/reasoning-tool", r'"signature": ?"([^"]{20,})"'),
    ],
)
async def test_signatures_go_back_to_their_model_alone(name, signature, start, raw):
    case = recording(name)
    signature = re.search(signature, case["body"].decode())[1]
    config = recorded_config(case, raw.url)
    gateway = (await start({"maker": config, "other": config})).gateway
    raw.plays(Raw(case["body"]))
    result = (await ask(gateway)).result
    history = [user("Hi."), result.message, results(*(call.id for call in result.tool_calls)), user("Go on.")]
    for model in (f"other/{case['model']}", "maker/another-model", f"maker/{case['model']}"):
        await ask(gateway, *history, model={"name": model})
        assert (signature in json.dumps(raw.requests[-1])) == (model == f"maker/{case['model']}")
    if "openrouter" not in name:
        CHECKS[case["api"]](raw.requests[-1])

    raw.plays(refuses(400, "The thinking block is bound to a different conversation"), Raw(case["body"]))
    assert (await ask(gateway, *history)).result.provider == "maker"
    assert signature not in json.dumps(raw.requests[-1])


async def test_each_call_gets_one_result_right_after_its_turn(start, raw):
    history = [results("lost"), calls("a", "a"), user("Hurry."), results("a"), calls("a"), results("a", "a")]
    messages = (await sent(start, raw, "groq", *history))["messages"]
    assert [m["role"] for m in messages] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "user",
        "assistant",
        "tool",
        "user",
    ]
    asked = [call["id"] for m in messages for call in m.get("tool_calls", ())]
    assert asked == [m["tool_call_id"] for m in messages if m["role"] == "tool"] and len(set(asked)) == 3
    assert "result lost" in messages[0]["content"] and "interrupted" in messages[3]["content"]


async def test_anthropic_gets_alternating_turns_closed_schemas_and_caching(start, raw):
    history = [calls("functions.Bash:0", "b"), results("b", "functions.Bash:0"), user("So?")]
    body = await sent(start, raw, "anthropic", *history, output_schema_json=json.dumps(SCHEMA))
    opening, called, answered = body["messages"]
    ids = [block["id"] for block in called["content"]]
    assert opening["role"] == "user" and all(re.fullmatch(r"[\w-]+", id) for id in ids)
    assert [block.get("tool_use_id") for block in answered["content"]] == [*ids, None]
    assert answered["content"][0]["content"] == "result functions.Bash:0"
    assert body["cache_control"] == {"type": "ephemeral"}
    schema = body["output_config"]["format"]["schema"]
    assert schema["additionalProperties"] is False and "minimum" not in schema["properties"]["n"]


async def test_dialects(start, raw):
    history = [user("Hi."), calls("call_one", "call_two"), results("call_one", "call_two"), user("So?")]
    mistral = await sent(start, raw, "mistral", *history)
    assert [m["role"] for m in mistral["messages"][-3:]] == ["tool", "assistant", "user"]
    assert re.fullmatch(r"[A-Za-z0-9]{9}", id := mistral["messages"][2]["tool_call_id"])
    assert id == mistral["messages"][1]["tool_calls"][0]["id"] and "stream_options" not in mistral

    deepseek = await sent(start, raw, "deepseek", *history, output_schema_json=json.dumps(SCHEMA))
    assert deepseek["messages"][2]["reasoning_content"] == ""
    assert deepseek["response_format"] == {"type": "json_object"}
    assert '"minimum"' in deepseek["messages"][0]["content"]

    gemini = (await sent(start, raw, "google", *history))["contents"]
    assert [part.get("thoughtSignature") for part in gemini[1]["parts"]] == [UNSIGNED, None]
    assert [part["functionResponse"]["name"] for part in gemini[2]["parts"]] == ["weather"] * 2
    assert gemini[3:] == [{"role": "user", "parts": [{"text": "So?"}]}]

    groq = await sent(start, raw, "groq", *history, model=SETTINGS)
    assert groq["max_completion_tokens"] == 99 and "reasoning" not in json.dumps(groq)


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("command-a-03-2025", {"tool_plan": "Looking."}),
        ("command-a-reasoning-08-2025", {"content": [{"type": "thinking", "thinking": "Looking."}]}),
    ],
)
async def test_text_before_a_call_is_coheres_plan_or_thought(model, said, start, raw):
    body = await sent(start, raw, "cohere", user("Hi."), calls("a", text="Looking."), config={"model": model})
    turn = body["messages"][1]
    assert turn == {"role": "assistant", "tool_calls": turn["tool_calls"], **said}


async def test_openrouter_gets_back_each_encrypted_item(start, raw):
    items = [{"type": "reasoning.encrypted", "index": 0, "id": id, "data": id * 3} for id in "ab"]
    raw.plays(Raw(sse(*(chunk(reasoning_details=[item]) for item in items), chunk("Hm.", "stop"))))
    gateway = (await start({"openrouter": raw.config()})).gateway
    await ask(gateway, user("Hi."), (await ask(gateway)).result.message, user("So?"))
    assert raw.requests[-1]["messages"][1]["reasoning_details"] == items


async def test_tool_schemas_are_plain_objects_at_the_root(start, raw):
    pair = {"type": "array", "prefixItems": [{"maximum": 10**30}]}
    either = [
        {"properties": {"kind": {"const": "file"}, "path": {"type": "string"}}, "required": ["path"]},
        {"properties": {"kind": {"const": "link"}}},
    ]
    schemas = [{}, {"type": "object"}, PARAMETERS, {"properties": {"at": pair}}, {"oneOf": either}]
    tools = [pb.Tool(name=f"t{n}", parameters_json=json.dumps(schema)) for n, schema in enumerate(schemas)]
    body = await sent(start, raw, "anthropic", tools=tools)
    *plain, folded = [tool["input_schema"] for tool in body["tools"]]
    empty = {"type": "object", "properties": {}}
    assert plain == [empty, empty, PARAMETERS, empty | {"properties": {"at": pair | {"items": {}}}}]
    assert json.dumps(either) in folded.pop("description")
    kind = {"anyOf": [{"const": "file"}, {"const": "link"}]}
    assert folded == {"type": "object", "properties": {"kind": kind, "path": {"type": "string"}}}


async def test_ollamas_window_fits_the_prompt_and_options_are_laid_over(start, raw):
    config = {"model": "m", "options": {"keep_alive": "1h", "options": {"seed": 1}}}
    body = await sent(start, raw, "ollama", user("word " * 20_000), config=config)
    assert (body["options"], body["keep_alive"]) == ({"num_ctx": 65_536, "seed": 1}, "1h")


async def test_numbers_are_sent_as_written(start, raw):
    message = calls("a")
    message.parts[1].tool_call.arguments_json = '{"n": 123456789012345678901234567890}'
    body = await sent(start, raw, "anthropic", user("Hi."), message)
    assert body["messages"][1]["content"][0]["input"] == {"n": 123456789012345678901234567890}
