"""LM Studio is never sent more than its model's window holds, since it would cut the prompt in silence."""

import json

import pytest

from segue import pb
from segue_services.core.caller import Caller, acting_as
from tests.gateway.support import Raw, ask, refuses, says, user


@pytest.fixture
async def server(serve, raw):
    """Like the real one, it loads `m` at the first chat, with a window of 4,096 tokens."""
    loaded = []

    def script(body):
        if body:
            loaded[:] = [{"id": "m", "config": {"context_length": 4096}}]
            return says("Fine.")
        other = {"key": "other", "loaded_instances": [{"id": "other", "config": {"context_length": 512}}]}
        return Raw(json.dumps({"models": [other, {"key": "m", "loaded_instances": loaded}]}).encode())

    raw.script = script
    return await serve(
        {"providers": {"lmstudio": raw.config(base_url=f"{raw.url}/v1")}}, services=["gateway"]
    )


async def test_a_prompt_past_the_window_is_refused_even_before_the_model_is_loaded(server, raw):
    error = (await ask(server.gateway, user("word " * 4000))).error
    assert "context_overflow" in str(error) and "context of 4,096" in str(error)
    assert raw.heads[0].startswith("GET /api/v1/models ")
    assert "word" not in str(raw.requests)


async def test_a_reply_is_held_to_the_room_that_is_left_and_runs_learn_the_window(server, raw):
    assert (await ask(server.gateway, user("word " * 1600))).result.text == "Fine."
    assert 2000 < raw.requests[-1]["max_tokens"] <= 2096
    await ask(server.gateway, model={"max_output_tokens": 7})
    assert [body["max_tokens"] for body in raw.requests if body][::2] == [1, 7]
    with acting_as(Caller()):
        assert (await server.node.parts["gateway"].quote(pb.QuoteRequest())).context_tokens == 4096


async def test_a_server_that_does_not_tell_its_window_still_answers(server, raw):
    raw.script = lambda body: says("Fine.") if body else refuses(200, "Unexpected endpoint or method.")
    assert (await ask(server.gateway)).result.text == "Fine."
    assert len(raw.requests) == 2 and "max_tokens" not in raw.requests[-1]
