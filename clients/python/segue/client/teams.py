"""The Planner's calls."""

from collections.abc import Iterable, Mapping
from uuid import uuid4

from segue import pb, values
from segue.client.base import Calls
from segue.streams import AsyncRunStream


class TeamCalls(Calls):
    def run_task(
        self,
        task: str,
        *,
        plan: values.PlanLike | None = None,
        conversation_id: str = "",
        files: values.FileLike | Iterable[values.FileLike] = (),
        fresh: bool = False,
        providers: values.Names = (),
        max_tokens: int | None = None,
        max_dollars: values.Dollars = None,
        metadata: Mapping[str, str] | None = None,
        scope: str = "",
        request_id: str = "",
        raise_errors: bool = True,
    ) -> AsyncRunStream:
        """Runs a team. A run that fails raises after its last event, unless `raise_errors` is off."""
        request = pb.RunTaskRequest(
            task=task,
            plan=None if plan is None else values.plan(plan),
            conversation_id=conversation_id,
            files=values.files(files),
            fresh=fresh,
            allowed_providers=values.several(providers),
            budget=values.budget(max_tokens, max_dollars),
            metadata=values.metadata(metadata),
            scope=scope,
            request_id=request_id or uuid4().hex,
        )
        return self._run_stream(request, raise_errors)

    async def create_plan(
        self, task: str, *, providers: values.Names = (), scope: str = "", request_id: str = ""
    ) -> pb.CreatePlanResponse:
        """Writes a plan for `run_task`. Planning stops with this call, unless it has a `request_id`."""
        request = pb.CreatePlanRequest(
            task=task, allowed_providers=values.several(providers), scope=scope, request_id=request_id
        )
        return await self._call(request, pb.CreatePlanResponse)
