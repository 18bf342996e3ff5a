"""What is not sent: settings that a model refuses, and requests that none would take."""

import json

import pytest

from segue import pb
from segue.errors import InvalidRequestError, LimitError
from tests.gateway.support import (
    SCHEMA,
    SETTINGS,
    ask,
    refuses,
    says,
    sent,
    user,
)


@pytest.mark.parametrize(
    ("name", "model", "dropped"),
    [
        ("anthropic", "claude-sonnet-5-6", "temperature top_p top_k"),
        ("anthropic", "claude-opus-4-7", "temperature top_p top_k"),
        ("anthropic", "claude-haiku-4-5-20251001", ""),
        ("openrouter", "openai/gpt-6-luna", "temperature top_p top_k stop"),
        ("openai", "gpt-4o", "top_k"),
        ("xai", "grok-4.3", "top_k stop"),
        ("together", "Qwen/Qwen3.5-9B", ""),
    ],
)
async def test_settings_that_a_model_refuses_are_left_out(name, model, dropped, start, raw):
    gateway = (await start({name: raw.config(api="openai-chat", model=model)})).gateway
    assert (await ask(gateway, model=SETTINGS)).result.dropped_settings == dropped.split()
    assert {"temperature", "top_p", "top_k", "stop"} - raw.requests[0].keys() == set(dropped.split())


async def test_a_refused_setting_is_learnt(pair, raw, backup):
    raw.script = lambda body: (
        refuses(400, "Unsupported parameter: 'top_k'") if "top_k" in body else says("Hi")
    )
    for requests in (2, 3):
        answer = await ask(pair, model=SETTINGS)
        assert (answer.result.dropped_settings, answer.causes, len(raw.requests)) == (["top_k"], [], requests)


async def test_two_settings_that_clash_stay_usable_alone(pair, raw):
    raw.plays(refuses(400, "`temperature` and `top_p` cannot both be specified"), says("Hi"))
    assert (await ask(pair, model={"temperature": 1, "top_p": 0.5})).result.dropped_settings == ["top_p"]
    await ask(pair, model={"top_p": 0.5})
    assert raw.requests[-1]["top_p"] == 0.5


@pytest.mark.parametrize(
    "refusal",
    [
        "Invalid schema for response_format 'output': 'allOf' is not permitted.",
        "Schema is too complex for compilation.",
        "The compiled grammar is too large.",
    ],
)
async def test_a_refused_schema_moves_to_the_prompt_of_that_request_alone(refusal, pair, raw):
    raw.plays(refuses(400, refusal), says('{"n": 1}'))
    for _ in range(2):
        assert (await ask(pair, output_schema_json=json.dumps(SCHEMA))).result.text == '{"n": 1}'
    formats = [body["response_format"]["type"] for body in raw.requests]
    assert formats == ["json_schema", "json_object", "json_schema"]
    assert '"minimum"' in raw.requests[1]["messages"][0]["content"]


async def test_json_mode_is_not_asked_to_write_a_list(start, raw):
    body = await sent(start, raw, "deepseek", output_schema_json='{"type": "array"}')
    assert "response_format" not in body and '"array"' in body["messages"][0]["content"]


@pytest.mark.parametrize(
    ("fields", "kind", "said"),
    [
        ({"messages": [user("")]}, InvalidRequestError, "nothing to answer"),
        ({"messages": [{"parts": [{"image": {"data": b"x"}}]}]}, InvalidRequestError, "media_type"),
        ({"tools": [{"name": "two words"}]}, InvalidRequestError, "two words"),
        (
            {"tools": [{"name": "t", "parameters_json": '{}, "model": "x"'}]},
            InvalidRequestError,
            "not valid JSON",
        ),
        ({"output_schema_json": "[]"}, InvalidRequestError, "must be a JSON object"),
        ({"output_schema_json": '{"a":' * 101 + "1" + "}" * 101}, LimitError, "limits.nesting"),
        ({"tool_choice": pb.TOOL_CHOICE_REQUIRED}, InvalidRequestError, "no tools"),
        ({"model": {"temperature": float("nan")}}, InvalidRequestError, "model.temperature"),
        ({"model": {"max_output_tokens": 0}}, InvalidRequestError, "model.max_output_tokens"),
        ({"model": {"name": "nobody/m"}}, InvalidRequestError, "first, second"),
        ({"model": {"name": "first/a\nb"}}, InvalidRequestError, "control characters"),
        ({"model": {"name": "first/m"}, "allowed_providers": ["second"]}, InvalidRequestError, "leaves out"),
        ({"allowed_providers": ["frist"]}, InvalidRequestError, "frist"),
    ],
)
async def test_a_bad_request_reaches_no_provider(fields, kind, said, pair, raw):
    fields = dict(fields)
    error = (await ask(pair, *fields.pop("messages", ()), **fields)).error
    assert type(error) is kind and said in str(error) and not raw.requests
