"""The AgentRunner's calls."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import uuid4

from segue import pb, values
from segue.client.base import Calls
from segue.streams import AsyncRunStream
from segue.tools import Tool

ToolNames = str | Tool[..., Any] | Iterable[str | Tool[..., Any] | pb.Tool]


class AgentCalls(Calls):
    def respond(
        self,
        agent: str,
        message: values.MessageLike,
        *,
        conversation_id: str = "",
        images: values.ImageLike | Iterable[values.ImageLike] = (),
        files: values.FileLike | Iterable[values.FileLike] = (),
        history_limit: int | None = None,
        providers: values.Names = (),
        max_tokens: int | None = None,
        max_dollars: values.Dollars = None,
        metadata: Mapping[str, str] | None = None,
        scope: str = "",
        request_id: str = "",
        raise_errors: bool = False,
    ) -> AsyncRunStream:
        """Runs one agent's turn. A failed turn ends with a sentence for the user, unless it is to raise."""
        request = pb.RespondRequest(
            agent=agent,
            message=values.message(message, images),
            conversation_id=conversation_id,
            files=values.files(files),
            history_limit=history_limit,
            allowed_providers=values.several(providers),
            budget=values.budget(max_tokens, max_dollars),
            metadata=values.metadata(metadata),
            scope=scope,
            request_id=request_id or uuid4().hex,
        )
        return self._run_stream(request, raise_errors)

    async def create_agent(
        self,
        agent: str | pb.Agent,
        *,
        role: str = "",
        persona: object = None,
        model: values.ModelLike = None,
        tools: ToolNames = (),
        output_schema: values.SchemaLike = None,
        scope: str = "",
        delegates: bool = False,
        public: bool = False,
        recall: bool | None = None,
        max_tool_rounds: int | None = None,
        max_tokens: int | None = None,
        max_dollars: values.Dollars = None,
        on_clash: values.ClashName = "fail",
    ) -> pb.Agent:
        """Defines an agent, from a name or from a definition that the other arguments add to."""
        definition = pb.Agent(
            role=role,
            persona_json=values.json_text(persona),
            model=values.model(model),
            tools=_names(tools),
            output_schema_json=values.schema(output_schema),
            scope=scope,
            delegates=delegates,
            public=public,
            recall=recall,
            max_tool_rounds=max_tool_rounds,
            budget=values.budget(max_tokens, max_dollars),
        )
        request = pb.CreateAgentRequest(agent=pb.Agent(name=agent) if isinstance(agent, str) else agent)
        request.agent.MergeFrom(definition)
        if on_clash != "fail":
            request.on_clash = values.enum(pb.ClashPolicy, on_clash)
        return (await self._call(request, pb.CreateAgentResponse, retry=on_clash != "fail")).agent

    async def get_agent(self, name: str, *, scope: str = "") -> pb.Agent:
        return (await self._call(pb.GetAgentRequest(name=name, scope=scope), pb.GetAgentResponse)).agent

    async def list_agents(self, *, scope: str = "") -> list[pb.Agent]:
        """Those of `scope`, or of every scope."""
        return await self._list(pb.ListAgentsRequest(scope=scope), pb.ListAgentsResponse, "agents")

    async def update_agent_tools(
        self, name: str, *, add: ToolNames = (), remove: ToolNames = (), scope: str = ""
    ) -> pb.Agent:
        """Live runs keep the tools that they started with."""
        request = pb.UpdateAgentToolsRequest(name=name, scope=scope, add=_names(add), remove=_names(remove))
        return (await self._call(request, pb.UpdateAgentToolsResponse)).agent

    async def delete_agent(self, name: str, *, scope: str = "") -> None:
        await self._call(pb.DeleteAgentRequest(name=name, scope=scope), pb.DeleteAgentResponse, retry=False)


def _names(tools: ToolNames) -> list[str]:
    return [tool if isinstance(tool, str) else values.tool(tool).name for tool in values.several(tools)]
