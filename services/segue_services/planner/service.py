"""PlannerService."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, asynccontextmanager, suppress

from segue import pb
from segue.errors import ConfigError, InvalidRequestError, SegueError, from_detail
from segue_services.config import Config
from segue_services.core.contracts import Gateway, Memory, Runner, ToolHost
from segue_services.core.messages import text_message
from segue_services.journal import Journal, conversation
from segue_services.planner import plans
from segue_services.planner.roster import add_roles, declare_roles
from segue_services.planner.tasks import PlanOnly, TeamTask

HISTORY_MESSAGES = 4  # the two tasks before a follow-up, with their answers


class Planner:
    def __init__(
        self,
        config: Config,
        journal: Journal,
        gateway: Gateway,
        tools: ToolHost,
        memory: Memory,
        runner: Runner,
    ) -> None:
        self._config, self._journal = config, journal
        self._gateway, self._tools, self._runner = gateway, tools, runner
        planning = journal.logic[pb.RUN_KIND_PLAN] = PlanOnly(gateway, runner, config.limits)
        journal.logic[pb.RUN_KIND_TEAM] = TeamTask(planning, memory, journal.db)

    async def run_task(self, request: pb.RunTaskRequest) -> AsyncGenerator[pb.RunTaskResponse, None]:
        async with aclosing(self._journal.watch(await self._start(pb.RUN_KIND_TEAM, request))) as events:
            async for event in events:
                yield pb.RunTaskResponse(event=event)

    async def create_plan(self, request: pb.CreatePlanRequest) -> pb.CreatePlanResponse:
        task = pb.RunTaskRequest(**{field.name: value for field, value in request.ListFields()})
        start = asyncio.create_task(self._start(pb.RUN_KIND_PLAN, task))
        try:
            async for event in self._journal.watch(await asyncio.shield(start)):
                run = event.finished.run
        except asyncio.CancelledError:
            if not request.request_id:  # so no retry can come for this plan
                await asyncio.shield(self._abandon(start))
            raise
        if run.HasField("error"):
            raise from_detail(run.error)
        if not run.HasField("plan"):  # no passing error, or the client would begin again by itself
            raise ConfigError("The planning was cancelled. Ask again, with a new request_id or none.")
        return pb.CreatePlanResponse(plan=run.plan, usage=run.usage, notices=run.notices)

    async def _abandon(self, start: Awaitable[str]) -> None:
        with suppress(SegueError):
            await self._journal.cancel(await start)

    async def _start(self, kind: pb.RunKind.ValueType, request: pb.RunTaskRequest) -> str:
        if known := await self._journal.started_by(request.request_id, kind):
            return known
        if not request.task.strip():
            raise InvalidRequestError("The task is empty. Say what the team should do.")
        plans.check_size(request.plan, self._config.limits.supplied_plan_agents)
        brief = pb.Brief(
            budget=request.budget,
            plan=request.plan,
            history_limit=HISTORY_MESSAGES,
            recall=not request.fresh,
            assignment=pb.Assignment(
                request=text_message(pb.ROLE_USER, request.task), allowed_providers=request.allowed_providers
            ),
        )
        first = await self._gateway.quote(pb.QuoteRequest(allowed_providers=request.allowed_providers))
        providers = (await self._gateway.list_providers(pb.ListProvidersRequest())).providers
        brief.small = any(provider.small for provider in providers if provider.name == first.provider)
        await add_roles(brief, self._config, self._tools, self._runner, request.scope)
        plans.check(request.plan, [role.agent.name for role in brief.roles])
        run = pb.Run(kind=kind, input=request.task)
        return await conversation.start_run(self._journal, self._tools, request, run, brief)


@asynccontextmanager
async def open_planner(
    config: Config, journal: Journal, gateway: Gateway, tools: ToolHost, memory: Memory, runner: Runner
) -> AsyncIterator[Planner]:
    declare_roles()
    try:
        yield Planner(config, journal, gateway, tools, memory, runner)
    finally:
        await journal.hand_over()  # runs stop before the services that they call
