"""What `model` may name, and how each kind answers: a tier, `provider/model`, `agent/NAME` or `team`."""

import hashlib
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from segue import errors, pb
from segue_services.core.ids import new_id
from segue_services.core.messages import text_of
from segue_services.serving.api import Method
from segue_services.serving.auth import Headers
from segue_services.serving.http.openai.requests import Chat, ParameterError

# How an answer unfolds. `Started` names its run, and None tells that the run is at work.
Step = pb.TextDelta | pb.TextReset | pb.Started | pb.GenerateResult | None
Steps = AsyncGenerator[Step, None]

TEAM = "team"
AGENT = "agent/"
TIERS = {name.removeprefix("TIER_").lower(): tier for name, tier in pb.Tier.items() if tier}
_SPEAKERS = {pb.ROLE_SYSTEM: "Instructions", pb.ROLE_USER: "User", pb.ROLE_ASSISTANT: "Assistant"}


class UnknownModelError(errors.NotFoundError):
    def __init__(self) -> None:
        super().__init__(
            f"There is no such model. Name a tier ({', '.join(TIERS)}), provider/model, {AGENT}NAME "
            f"or {TEAM}. /v1/models lists them."
        )


class Models:
    """The models of the caller whose headers these are."""

    def __init__(self, methods: Mapping[str, Method], headers: Headers) -> None:
        self._methods = methods
        self._headers = headers

    async def names(self) -> list[str]:
        providers = (await self._call("ListProviders", pb.ListProvidersRequest())).providers
        models = sorted({f"{p.name}/{model}" for p in providers for model in p.models.values()})
        names, request = [*TIERS, TEAM, *models], pb.ListAgentsRequest(scope="global", page_size=1000)
        while True:
            page = await self._call("ListAgents", request)
            names += [AGENT + agent.name for agent in page.agents]
            if not page.next_page_token:
                return names
            request.page_token = page.next_page_token

    def answer(self, chat: Chat) -> Steps:
        """The steps of the answer. The last is its result."""
        if chat.model == TEAM:
            return self._team(chat)
        if chat.model.startswith(AGENT):
            return self._agent(chat)
        if chat.model in TIERS:
            chat.request.model.tier = TIERS[chat.model]
        elif "/" in chat.model:
            chat.request.model.name = chat.model
        else:
            raise UnknownModelError
        return self._generate(chat)

    async def _generate(self, chat: Chat) -> Steps:
        held = chat.wants_json  # a failover starts JSON again, and the protocol cannot take text back
        async with aclosing(self._call("Generate", chat.request)) as frames:
            async for frame in frames:
                kind = frame.WhichOneof("kind")
                if kind == "result" or (not held and kind in ("text_delta", "text_reset")):
                    yield getattr(frame, kind)

    async def _agent(self, chat: Chat) -> Steps:
        *earlier, last = _conversation(chat)
        scope, _, name = chat.model.removeprefix(AGENT).rpartition("/")
        agent = (await self._call("GetAgent", pb.GetAgentRequest(name=name, scope=scope))).agent
        request_id = self._request_id()
        request = pb.RespondRequest(
            agent=name, scope=scope, request_id=request_id, conversation_id=request_id
        )
        # The agent has instructions of its own, so the client's come as part of what the user says.
        instructions = [pb.Part(text=_said(m)) for m in earlier if m.role == pb.ROLE_SYSTEM]
        request.message.CopyFrom(pb.Message(role=pb.ROLE_USER, parts=[*instructions, *last.parts]))
        if history := [message for message in earlier if message.role != pb.ROLE_SYSTEM]:
            stored = [pb.StoredMessage(id=f"{request_id}_{i}", message=m) for i, m in enumerate(history)]
            await self._call(
                "AppendMessages", pb.AppendMessagesRequest(conversation_id=request_id, messages=stored)
            )
            request.history_limit = len(history)
        async with aclosing(self._follow("Respond", request, held=bool(agent.output_schema_json))) as steps:
            async for step in steps:
                yield step

    def _team(self, chat: Chat) -> Steps:
        *earlier, last = messages = _conversation(chat)
        if any(part.HasField("image") for message in messages for part in message.parts):
            raise ParameterError("messages", f"{TEAM} takes no images. Name a model or an agent.")
        task = "".join(map(_said, messages)).removesuffix("\n\n") if earlier else text_of(last)
        return self._follow("RunTask", pb.RunTaskRequest(task=task, request_id=self._request_id()), held=True)

    async def _follow(self, rpc: str, request: Any, held: bool) -> Steps:
        """The steps of a run. When `held`, its text comes only with its result."""
        answering, run_id = None, ""
        try:
            async with aclosing(self._call(rpc, request)) as frames:
                async for frame in frames:
                    event = frame.event
                    match kind := event.WhichOneof("kind"):
                        case "text_delta" | "text_reset" if event.agent_id == answering:
                            yield getattr(event, kind)
                        case "agent_status" if event.agent_status.info.answers and not held:
                            answering = event.agent_id
                        case "started":
                            run_id = event.run_id
                            yield event.started
                        case "finished":
                            yield _result(event.finished.run)
                        case _:
                            yield None
        except errors.SegueError as error:
            error.detail.run_id = run_id
            raise

    def _request_id(self) -> str:
        if key := self._headers.get("idempotency-key"):
            return "chat_" + hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:32]
        return new_id("chat")

    def _call(self, rpc: str, request: Any) -> Any:
        return self._methods[rpc](request, self._headers)


def _conversation(chat: Chat) -> list[pb.Message]:
    """The messages for an agent or a team, which bring their own tools and their own form of answer."""
    if chat.request.tools:
        raise ParameterError(
            "tools", "an agent or a team has its own tools. Name a tier or a provider's model."
        )
    if chat.wants_json:
        raise ParameterError("response_format", "it needs a tier, or an agent defined with an output schema.")
    if chat.request.messages[-1].role != pb.ROLE_USER:
        raise ParameterError("messages", "the last message to an agent or a team must be the user's.")
    return list(chat.request.messages)


def _said(message: pb.Message) -> str:
    text = text_of(message)
    return text and f"{_SPEAKERS[message.role]}: {text}\n\n"


def _result(run: pb.Run) -> pb.GenerateResult:
    if run.status == pb.RUN_STATUS_CANCELLED:
        raise errors.UnavailableError("The run was cancelled before it had an answer.")
    if run.status == pb.RUN_STATUS_FAILED:
        raise errors.from_detail(run.error)
    cut = any(notice.kind == "truncated" for notice in run.notices)
    finish = pb.FINISH_REASON_LENGTH if cut else pb.FINISH_REASON_STOP
    return pb.GenerateResult(text=run.output, usage=run.usage, finish_reason=finish)
