"""A case for each RPC, over gRPC and as JSON on the HTTP port."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

import aiohttp
import orjson
from google.protobuf.json_format import MessageToDict

from benchmarks.stubs import HEADERS, user_message
from benchmarks.survey.sites import Site
from benchmarks.survey.timing import Call, Case, require_cases, resolved
from segue import pb
from segue.errors import ConfigError
from segue_services.serving.permissions import ROLES
from segue_services.serving.rpcs import RPCS, Rpc

PAGE = {"page_size": 1000}


def _made(field: str, make: Callable, **more: Any) -> Callable:
    async def fields(site: Site) -> dict:
        return {field: await make(site), **more}

    return fields


async def _approval(site: Site) -> dict:
    event = await site.waiting_call()
    return {"run_id": event.run_id, "tool_use_id": event.approval_request.id}


def _file(site: Site) -> pb.File:
    return pb.File(name="notes.txt", data=site.size.text.encode())


def _long_agent(site: Site) -> pb.Agent:
    agent = site.new_agent()
    agent.persona_json = orjson.dumps(site.size.text[:50_000].split()).decode()
    return agent


# The fields of each request. Two-way RPCs are further down.
REQUESTS: dict[str, Callable[[Site], Any]] = {
    "RunTask": lambda s: {"task": s.size.passage(), "plan": s.plan()},
    "RunTask, a follow-up": lambda s: {"task": s.size.passage(), "conversation_id": s.run.conversation_id},
    "CreatePlan": lambda s: {"task": s.size.text},
    "Respond": lambda s: {"agent": "clerk", "message": user_message(s.size.text)},
    "CreateAgent": lambda s: {"agent": _long_agent(s)},
    "GetAgent": _made("name", Site.agent, scope="stock"),
    "ListAgents": lambda s: PAGE,
    "UpdateAgentTools": _made("name", Site.agent, scope="stock", add=["refund"]),
    "DeleteAgent": _made("name", Site.agent, scope="stock"),
    "ListTools": lambda s: PAGE,
    "CallTool": lambda s: {"name": "echo", "arguments_json": orjson.dumps({"text": s.size.text}).decode()},
    "AddDocuments": lambda s: {"conversation_id": uuid4().hex, "files": [_file(s)]},
    "ReleaseTools": lambda s: {"run_id": s.run.id, "agent_id": "m0"},
    "AppendMessages": lambda s: {"conversation_id": uuid4().hex, "messages": s.messages()},
    "ListMessages": lambda s: {"conversation_id": s.conversation_id, **PAGE},
    "ListConversations": lambda s: PAGE,
    "DeleteConversation": _made("conversation_id", Site.conversation),
    "Remember": lambda s: {"memory": pb.Memory(text=s.size.passage(6000))},
    "Recall": lambda s: {"query": s.size.text, "limit": 100},
    "ListMemories": lambda s: PAGE,
    "Forget": _made("id", Site.memory),
    "BeginTurn": lambda s: {
        "conversation_id": s.conversation_id,
        "message": pb.StoredMessage(message=user_message(s.size.passage())),
        "history_limit": s.size.items,
        "recall": True,
    },
    "Generate": lambda s: {"messages": [stored.message for stored in s.messages()]},
    "ListProviders": lambda s: {},
    "CheckProvider": lambda s: {"name": "fake"},
    "SetProviderKey, refused as the config lists the providers": lambda s: {"name": "openai"},
    "Quote": lambda s: {},
    "GetRun": lambda s: {"run_id": s.run.id},
    "ListRuns": lambda s: PAGE,
    "ListRuns, by a text that none has": lambda s: {"query": "absent"},
    "ListRuns, by a status that none has": lambda s: {"statuses": [pb.RUN_STATUS_FAILED]},
    "ListRuns, of a rare kind": lambda s: {"kind": pb.RUN_KIND_TEAM},
    "WatchRun": lambda s: {"run_id": s.run.id},
    "CancelRun": _made("run_id", Site.hanging_run),
    "ResumeRun, of a finished run": lambda s: {"run_id": s.run.id},
    "ApproveTool": _approval,
    "GetUsage": lambda s: {"group_by": [pb.USAGE_KEY_DAY, pb.USAGE_KEY_USER], **PAGE},
    "ListUsageRecords": lambda s: PAGE,
}


async def _connect(site: Site) -> Call:
    async def call() -> None:
        await (await site.worker()).aclose()

    return call


async def _work(site: Site) -> Call:
    """Stands for a run's owner, which grants all that it is asked."""
    agent, request = pb.Agent(name="clerk"), user_message(site.size.text)
    queue = asyncio.Queue()
    queue.put_nowait(pb.WorkRequest(assignment=pb.Assignment(agent_id="a", agent=agent, request=request)))

    async def requests():
        while True:
            yield await queue.get()

    async def call() -> None:
        status = None
        async for first in site.internal["runner"].work(requests()):
            for response in first, *first.following:
                status = response.entry.event.agent_status.status or status
                if response.HasField("question"):
                    queue.put_nowait(pb.WorkRequest(answer=pb.Answer(id=response.question.id)))
        if status != pb.AGENT_STATUS_DONE:
            raise RuntimeError("The agent did not finish.")

    return call


def _check(rpc: Rpc, reply: Any) -> None:
    """Some RPCs report a failure in their last reply."""
    match rpc.name:
        case "RunTask" | "Respond" | "WatchRun":
            worked = reply.event.finished.run.status == pb.RUN_STATUS_DONE
        case "CancelRun":
            worked = reply.run.status == pb.RUN_STATUS_CANCELLED
        case "CallTool":
            worked = reply.result.success
        case "CheckProvider":
            worked = reply.ok
        case _:
            worked = True
    if not worked:
        raise RuntimeError(f"It answered: {str(reply)[-1000:]}")


async def _over_grpc(rpc: Rpc, fields: Callable, site: Site) -> Call:
    request = rpc.request_type(**await resolved(fields(site)))
    stub = getattr(site.public, rpc.service) if ROLES[rpc.name] else site.internal[rpc.service]

    async def call() -> None:
        with suppress(*[ConfigError] * (rpc.name == "SetProviderKey")):
            answer = getattr(stub, rpc.attribute)(request)
            _check(rpc, [reply async for reply in answer][-1] if rpc.server_streams else await answer)

    return call


async def _as_json(http: aiohttp.ClientSession, rpc: Rpc, fields: Callable, site: Site) -> Call:
    body = orjson.dumps(MessageToDict(rpc.request_type(**await resolved(fields(site)))))
    headers = (*HEADERS, ("content-type", "application/json"))

    async def call() -> None:
        async with http.post(site.front.http_url + rpc.path, data=body, headers=headers) as response:
            reply = await response.read()
        if (not response.ok and rpc.name != "SetProviderKey") or b'"error":' in reply:
            raise RuntimeError(f"It answered {response.status}: {reply[-1000:]!r}")

    return call


def rpc_cases(http: aiohttp.ClientSession, internal: bool) -> dict[str, Case]:
    """Only a process that has peers takes calls of the `internal` RPCs."""
    cases, by_name = {"Connect": _connect, "Work": _work}, {rpc.name: rpc for rpc in RPCS}
    for label, fields in REQUESTS.items():
        rpc = by_name[label.partition(",")[0]]
        cases[label] = partial(_over_grpc, rpc, fields)
        if ROLES[rpc.name]:
            cases[f"{label}, as JSON"] = partial(_as_json, http, rpc, fields)
    require_cases("RPC", by_name, cases)
    return {label: case for label, case in cases.items() if internal or ROLES[label.partition(",")[0]]}
