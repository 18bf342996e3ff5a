"""AgentRunnerService."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager

from segue import pb
from segue.errors import from_detail
from segue_services.config import Config
from segue_services.core.contracts import Gateway, Memory, Recorder, ToolHost
from segue_services.core.schemas.checker import Checker
from segue_services.journal import Journal
from segue_services.runner.agent import run_agent
from segue_services.runner.desk import Services
from segue_services.runner.registry import Registry
from segue_services.runner.turns import Turns
from segue_services.store import Stores


class AgentRunner:
    def __init__(self, registry: Registry, services: Services, journal: Journal, memory: Memory) -> None:
        self._registry, self._services, self._journal = registry, services, journal
        self._turns = journal.logic[pb.RUN_KIND_TURN] = Turns(registry, services, journal, memory)

    async def respond(self, request: pb.RespondRequest) -> AsyncGenerator[pb.RespondResponse, None]:
        run_id = await self._turns.start(request)
        as_status = request.failure_mode == pb.FAILURE_MODE_STATUS
        async with aclosing(self._journal.watch(run_id)) as events:
            async for event in events:
                if as_status and event.finished.run.HasField("error"):
                    raise from_detail(event.finished.run.error)
                yield pb.RespondResponse(event=event)

    async def create_agent(self, request: pb.CreateAgentRequest) -> pb.CreateAgentResponse:
        return pb.CreateAgentResponse(agent=await self._registry.create(request.agent, request.on_clash))

    async def get_agent(self, request: pb.GetAgentRequest) -> pb.GetAgentResponse:
        return pb.GetAgentResponse(agent=await self._registry.get(request.scope, request.name))

    async def list_agents(self, request: pb.ListAgentsRequest) -> pb.ListAgentsResponse:
        return await self._registry.page(request)

    async def update_agent_tools(self, request: pb.UpdateAgentToolsRequest) -> pb.UpdateAgentToolsResponse:
        return pb.UpdateAgentToolsResponse(agent=await self._registry.update_tools(request))

    async def delete_agent(self, request: pb.DeleteAgentRequest) -> pb.DeleteAgentResponse:
        await self._registry.delete(request.scope, request.name)
        return pb.DeleteAgentResponse()

    async def work(self, requests: AsyncIterator[pb.WorkRequest]) -> AsyncGenerator[pb.WorkResponse, None]:
        with self._journal.relayed() as recorder:
            async with aclosing(recorder.serve(requests, self.run_agent)) as responses:
                async for response in responses:
                    yield response

    async def run_agent(self, assignment: pb.Assignment, recorder: Recorder) -> None:
        await run_agent(self._services, assignment, recorder)


@asynccontextmanager
async def open_runner(
    config: Config, stores: Stores, journal: Journal, gateway: Gateway, tools: ToolHost, memory: Memory
) -> AsyncIterator[AgentRunner]:
    checker = Checker(config.limits.nesting, config.limits.request_bytes)
    services = Services(gateway, tools, config.limits, checker)
    try:
        yield AgentRunner(Registry(config, stores.db, checker), services, journal, memory)
    finally:
        await journal.hand_over()  # runs stop before the services that they call
        await checker.aclose()
