"""The Runs service's calls."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from segue import pb, values
from segue.client.base import Calls
from segue.streams import AsyncRunStream

LARGEST_REPORT_PAGE = 50_000


class RunCalls(Calls):
    async def get_run(self, run_id: str) -> pb.Run:
        return (await self._call(pb.GetRunRequest(run_id=run_id), pb.GetRunResponse)).run

    async def list_runs(
        self,
        *,
        conversation_id: str = "",
        status: values.StatusName | Iterable[values.StatusName] = (),
        kind: Literal["team", "turn", "plan"] | None = None,
        query: str = "",
        limit: int | None = 100,
    ) -> list[pb.Run]:
        """Summaries, the latest first."""
        request = pb.ListRunsRequest(
            conversation_id=conversation_id,
            statuses=[values.enum(pb.RunStatus, name) for name in values.several(status)],
            kind=values.enum(pb.RunKind, kind),
            query=query,
        )
        return await self._list(request, pb.ListRunsResponse, "runs", limit)

    def watch_run(self, run_id: str, *, cursor: str = "", raise_errors: bool = False) -> AsyncRunStream:
        """A run's events after `cursor`, or from its start."""
        return self._run_stream(pb.WatchRunRequest(run_id=run_id, cursor=cursor), raise_errors)

    async def cancel_run(self, run_id: str) -> pb.Run:
        """Stops a run, and gives it once it has ended."""
        return (await self._call(pb.CancelRunRequest(run_id=run_id), pb.CancelRunResponse)).run

    async def resume_run(self, run_id: str) -> bool:
        """Takes over a run whose process has died. False when it has ended, or its process lives."""
        return (await self._call(pb.ResumeRunRequest(run_id=run_id), pb.ResumeRunResponse)).resumed

    async def approve_tool(
        self, run_id: str, tool_use_id: str, *, allow: bool = True, reason: str = ""
    ) -> None:
        """Decides on the call of an `approval_request` event. The model is told the `reason` for a denial."""
        request = pb.ApproveToolRequest(run_id=run_id, tool_use_id=tool_use_id, allow=allow, reason=reason)
        await self._call(request, pb.ApproveToolResponse)

    async def get_usage(
        self,
        by: values.UsageKeyName | Iterable[values.UsageKeyName] = (),
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        run_id: str = "",
    ) -> pb.GetUsageResponse:
        """Every row of the sums, and their total. A time with no zone is read as UTC."""
        keys = [values.enum(pb.UsageKey, name) for name in values.several(by)]
        request = pb.GetUsageRequest(group_by=keys, run_id=run_id)
        if since:
            request.start_time.FromDatetime(since)
        if until:
            request.end_time.FromDatetime(until)
        pages = [page async for page in self._pages(request, pb.GetUsageResponse, most=LARGEST_REPORT_PAGE)]
        return pb.GetUsageResponse(rows=[row for page in pages for row in page.rows], total=pages[0].total)

    async def list_usage_records(self, *, run_id: str = "", limit: int | None = 100) -> list[pb.UsageRecord]:
        """One record for each attempt on a model, the latest first."""
        request = pb.ListUsageRecordsRequest(run_id=run_id)
        return await self._list(request, pb.ListUsageRecordsResponse, "records", limit)
