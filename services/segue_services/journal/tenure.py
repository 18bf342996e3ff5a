"""One owner's time with a run: its work, and then its end or its hand-over."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from segue import pb
from segue.errors import SegueError, StoreError, UnavailableError
from segue_services.core import tracing
from segue_services.journal import metrics
from segue_services.journal.endings import Ending
from segue_services.journal.feed import Feed
from segue_services.journal.live import LiveRun
from segue_services.journal.upkeep import Upkeep

logger = logging.getLogger(__name__)


class RunLogic(Protocol):
    """What one kind of run does. Both steps may be repeated by a later owner."""

    async def work(self, run: LiveRun) -> None:
        """Goes on from wherever the run's state stands. A `SegueError` fails the run."""

    async def conclude(self, run: LiveRun, ending: Ending) -> None:
        """Leaves the run's outcome in its conversation, however it ended."""


async def see_through(
    run: LiveRun, work: Callable[[], Awaitable[None]], logic: RunLogic, upkeep: Upkeep, feed: Feed | None
) -> None:
    kind = pb.RunKind.Name(run.header.kind).removeprefix("RUN_KIND_").lower()
    attributes = {"gen_ai.operation.name": "invoke_workflow", "segue.run.id": run.id}
    try:
        with tracing.span(f"invoke_workflow {kind}", attributes, run.state.brief.traceparent):
            ending = await _ending_of(run, work)
            if ending.is_final:
                await _conclude(run, logic, ending)
                run.finish(ending)
            else:
                run.estimate_open_calls()
            if not await run.log.commit():
                if await run.settle_if_deleted() and feed:
                    await feed.forget(run.log)
            elif ending.is_final:
                logger.info("The %s run ended: %s.", kind, ending.word)
                metrics.count_ending(kind, ending, time.time() - run.header.start_time.ToMicroseconds() / 1e6)
            else:
                await upkeep.release(run)
    except SegueError as error:
        logger.warning("The run is left for a later owner. %s", error)
    finally:
        run.close()


async def _ending_of(run: LiveRun, work: Callable[[], Awaitable[None]]) -> Ending:
    """Does the work in a task of its own, so that stopping it leaves this one to write the end."""
    if run.ending is None:
        task = run.work = asyncio.ensure_future(work())
        await asyncio.wait([task])
        error = None if task.cancelled() else task.exception()
        if isinstance(error, SegueError):
            run.fail(error)
        elif error or (task.cancelled() and run.ending is None):
            logger.error("The run met a fault in segue.", exc_info=error)
            name = type(error).__name__
            run.fail(SegueError(f"The run met a fault in segue ({name}). See the server's log."))
    run.ending = run.ending or Ending(pb.RUN_STATUS_DONE)
    return run.ending


async def _conclude(run: LiveRun, logic: RunLogic, ending: Ending) -> None:
    try:
        await logic.conclude(run, ending)
    except (UnavailableError, StoreError):
        raise
    except Exception:
        logger.exception("The run's outcome did not reach its conversation.")
