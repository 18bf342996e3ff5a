"""Live events across processes, on Redis Streams. Anything that is lost here is read from SQL instead."""

import asyncio
import logging
from typing import TYPE_CHECKING, Any, NamedTuple

from segue import pb
from segue_services.journal.cursor import Cursor
from segue_services.journal.log import Log

if TYPE_CHECKING:
    from redis.asyncio import Redis

logger = logging.getLogger(__name__)

GATHER_SECONDS = 0.02  # events that are released within this time share a round trip
KEEP_SECONDS = 30
KEEP_CHUNKS = 100
CHUNK_BYTES = 1 << 18  # a larger chunk is left out
REDIS_SECONDS = 2
ROUND_MILLIS = 50  # how long one read blocks, and so how soon a new listener joins in
GAP_SECONDS = 0.1  # the pause before a gap is looked up in SQL
QUIET_SECONDS = 0.5  # after this long with no chunk, a listener looks in SQL


def stream_key(run_id: str) -> str:
    return f"segue:events:{run_id}"


async def unlink(redis: "Redis", run_ids: list[str]) -> None:
    try:
        async with asyncio.timeout(REDIS_SECONDS):
            await redis.unlink(*map(stream_key, run_ids))
    except Exception as error:
        logger.warning("Deleted runs' live events stay in Redis until they expire: %r", error)


class Feed:
    def __init__(self, redis: "Redis") -> None:
        self._redis = redis
        self._waiting: dict[Log, tuple[int, int, pb.Batch]] = {}
        self._sender: asyncio.Task[None] | None = None
        self._reader = _Reader(redis)

    def publish(self, log: Log, since: int) -> None:
        """Queues the log's events that were just released."""
        start, _, batch = self._waiting.get(log) or (since, since, pb.Batch())
        events, _ = log.read(Cursor(log.epoch, since)) or ([], None)
        for event in events:
            batch.entries.add(event=event)
        self._waiting[log] = start, log.released, batch
        self._sender = self._sender or asyncio.create_task(self._send())

    async def forget(self, log: Log) -> None:
        """Removes what a deleted run published before its owner noticed."""
        self._waiting.pop(log, None)
        await asyncio.sleep(GATHER_SECONDS)  # for a chunk that is on its way
        await unlink(self._redis, [log.run_id])

    def listener(self, run_id: str) -> "Listener":
        return Listener(self._reader, run_id)

    async def close(self) -> None:
        await self._reader.close()
        if self._sender:
            await self._sender

    async def _send(self) -> None:
        while self._waiting:
            await asyncio.sleep(GATHER_SECONDS)
            waiting, self._waiting = self._waiting, {}
            pipeline = self._redis.pipeline()  # a transaction, so that no stream is left without an expiry
            for log, (start, end, batch) in waiting.items():
                if len(data := batch.SerializeToString()) > CHUNK_BYTES:
                    start, data = end, b""  # listeners see a gap
                chunk: dict[Any, Any] = {"epoch": log.epoch, "start": start, "end": end, "batch": data}
                pipeline.xadd(stream_key(log.run_id), chunk, maxlen=KEEP_CHUNKS)
                pipeline.expire(stream_key(log.run_id), KEEP_SECONDS)
            try:
                async with asyncio.timeout(REDIS_SECONDS):
                    await pipeline.execute()
            except Exception as error:
                logger.debug("Redis did not take live events: %r", error)
        self._sender = None


class _Chunk(NamedTuple):
    id: tuple[int, ...]  # in its stream
    start: Cursor
    end: Cursor
    events: list[pb.Event]

    @classmethod
    def parse(cls, chunk_id: bytes, fields: dict[bytes, bytes]) -> "_Chunk":
        epoch, start, end = (int(fields[name]) for name in (b"epoch", b"start", b"end"))
        events = [entry.event for entry in pb.Batch.FromString(fields[b"batch"]).entries]
        return cls(tuple(map(int, chunk_id.split(b"-"))), Cursor(epoch, start), Cursor(epoch, end), events)


class _Reader:
    """Reads for all of a process's listeners with one command, and keeps nothing for a slow one."""

    def __init__(self, redis: "Redis") -> None:
        self._redis = redis
        self._waiting: dict[asyncio.Future[list[_Chunk]], tuple[bytes, tuple[int, ...]]] = {}
        self._task: asyncio.Task[None] | None = None

    async def chunks_after(self, key: bytes, last_id: tuple[int, ...]) -> list[_Chunk]:
        """Empty after a silence, or when Redis fails."""
        answer = asyncio.Future[list[_Chunk]]()
        self._waiting[answer] = key, last_id
        self._task = self._task or asyncio.create_task(self._read_on())
        try:
            await asyncio.wait([answer], timeout=QUIET_SECONDS)
        finally:
            self._waiting.pop(answer, None)
        return answer.result() if answer.done() else []

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _read_on(self) -> None:
        while asked := dict(self._waiting):
            try:
                found = await self._read(dict(sorted(asked.values(), reverse=True)))  # each key's earliest id
            except Exception as error:
                logger.debug("Redis gave no live events: %r", error)
                await asyncio.sleep(GAP_SECONDS)
                found = None
            for answer, (key, last_id) in asked.items():
                chunks = [chunk for chunk in (found or {}).get(key, ()) if chunk.id > last_id]
                if answer in self._waiting and (chunks or found is None):
                    del self._waiting[answer]
                    answer.set_result(chunks)
            if found:
                await asyncio.sleep(GATHER_SECONDS)  # so that those who were answered are in the next round
        self._task = None

    async def _read(self, after: dict[bytes, tuple[int, ...]]) -> dict[bytes, list[_Chunk]]:
        ids: dict[Any, Any] = {key: "-".join(map(str, last_id)) for key, last_id in after.items()}
        async with asyncio.timeout(REDIS_SECONDS):
            streams: Any = await self._redis.xread(ids, block=ROUND_MILLIS)
        return {key: [_Chunk.parse(*chunk) for chunk in chunks] for key, chunks in streams}


class Listener:
    def __init__(self, reader: _Reader, run_id: str) -> None:
        self._reader, self._key = reader, stream_key(run_id).encode()
        self._last_id: tuple[int, ...] = (0, 0)

    async def read(self, cursor: Cursor) -> tuple[list[pb.Event], Cursor] | None:
        """The events that join on to `cursor`. None at a gap, a new epoch or a silence, which SQL settles."""
        chunks = await self._reader.chunks_after(self._key, self._last_id)
        events, seen = [], self._last_id
        for chunk in chunks:
            if chunk.start > cursor:
                break
            self._last_id = chunk.id
            events += [event for event in chunk.events if Cursor.parse(event.cursor) > cursor]
            cursor = max(cursor, chunk.end)
        if self._last_id != seen:
            return events, cursor
        if chunks:
            await asyncio.sleep(GAP_SECONDS)
        return None
