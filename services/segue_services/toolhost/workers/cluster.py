"""Lets a worker on one replica serve calls made on any other.

Each replica repeats its roster as a heartbeat, so a Redis that lost everything is soon up to date.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from redis.asyncio import Redis

from segue import pb
from segue_services.toolhost.workers.channels import AWAY, PATIENCE_SECONDS, RETRY_SECONDS, Channels
from segue_services.toolhost.workers.pool import Link, NotDeliveredError, WorkerPool, lost

BEAT_SECONDS = 1.0
MISSED_BEATS = 5  # after which a replica counts as dead
REMEMBER_SECONDS = 60  # how long a call that arrives again is known for a repeat


@dataclass
class _Peer:
    id: str
    links: dict[str, Link] = field(default_factory=dict)
    answers: dict[str, asyncio.Future[pb.ReplicaMessage | None]] = field(default_factory=dict)
    heard: asyncio.Event = field(default_factory=asyncio.Event)  # since Redis was last away
    missed: int = 0


class _Relay:
    def __init__(self, redis: Redis, pool: WorkerPool) -> None:
        self._channels = Channels(redis)
        self._pool = pool
        self._peers: dict[str, _Peer] = {}
        self._served: dict[str, asyncio.Task[None] | None] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        self._spawn(self._listen())
        self._spawn(self._beat())

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _beat(self) -> None:
        changed = self._pool.changed
        while True:
            changed.clear()
            roster = pb.WorkerRoster(workers=[link.offer for link in self._pool.here.values()])
            await self._channels.send("", pb.ReplicaMessage(roster=roster))
            with suppress(TimeoutError):
                async with asyncio.timeout(BEAT_SECONDS):
                    await changed.wait()

    async def _listen(self) -> None:
        while True:
            with suppress(*AWAY):
                async with self._channels.subscribed() as next_message:
                    self._pool.changed.set()
                    await self._read(next_message)
            for peer in self._peers.values():
                peer.heard.clear()
            await asyncio.sleep(RETRY_SECONDS)

    async def _read(self, next_message: Callable[[], Awaitable[pb.ReplicaMessage]]) -> None:
        """Peers age by this replica's own beats, and so only while Redis is known to work."""
        clock = asyncio.get_running_loop().time
        aged = clock()
        while True:
            message = await next_message()
            if message.replica != self._channels.replica:
                self._receive(message)
            elif clock() - aged > BEAT_SECONDS * 0.9:
                aged = clock()
                self._age_peers()

    def _receive(self, message: pb.ReplicaMessage) -> None:
        match message.WhichOneof("kind"):
            case "roster":
                self._update(message.replica, message.roster)
            case "call" if message.call.id not in self._served:
                self._served[message.call.id] = self._spawn(self._serve(message))
            case "cancel_id" if task := self._served.get(message.cancel_id):
                task.cancel()
            case "result" | "refused_id" if peer := self._peers.get(message.replica):
                answer = peer.answers.get(message.result.id or message.refused_id)
                if answer and not answer.done():
                    answer.set_result(message)

    def _update(self, replica: str, roster: pb.WorkerRoster) -> None:
        if replica not in self._peers:
            self._pool.changed.set()  # a newcomer needs this replica's roster at once
        peer = self._peers.setdefault(replica, _Peer(replica))
        peer.missed = 0
        peer.heard.set()
        offers = {offer.id: offer for offer in roster.workers}
        for worker_id in peer.links.keys() - offers:
            self._withdraw(peer, worker_id)
        for worker_id in offers.keys() - peer.links:
            peer.links[worker_id] = Link(offers[worker_id], partial(self._call, peer, worker_id))
            self._pool.add(peer.links[worker_id], here=False)

    def _age_peers(self) -> None:
        for replica, peer in list(self._peers.items()):
            peer.missed += 1
            if peer.missed > MISSED_BEATS:
                self._update(replica, pb.WorkerRoster())
                del self._peers[replica]
                for answer in peer.answers.values():
                    if not answer.done():
                        answer.set_result(None)

    def _withdraw(self, peer: _Peer, worker_id: str) -> None:
        if link := peer.links.pop(worker_id, None):
            self._pool.remove(link)

    async def _call(self, peer: _Peer, worker_id: str, call: pb.WorkerCall) -> pb.ToolResult:
        """Calls another replica's worker. While Redis is away, one of this replica stands in if it can."""
        if not peer.heard.is_set():
            if stand_in := self._stand_in(peer.links[worker_id], call.request.name):
                return await stand_in.call(call)
            await self._wait_to_hear(peer)
            if worker_id not in peer.links:
                raise NotDeliveredError
        return await self._relay(peer, worker_id, call)

    def _stand_in(self, far: Link, tool: str) -> Link | None:
        near = (link for link in self._pool.here.values() if link.offer.tenant == far.offer.tenant)
        alike = (link for link in near if link.tools.get(tool) == far.tools[tool])
        return min(alike, key=Link.load, default=None)

    async def _wait_to_hear(self, peer: _Peer) -> None:
        """When Redis stays away, gives up the other replicas' workers until their rosters come again."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await peer.heard.wait()
        except TimeoutError:
            for other in self._peers.values():
                if not other.heard.is_set():
                    for worker_id in [*other.links]:
                        self._withdraw(other, worker_id)

    async def _relay(self, peer: _Peer, worker_id: str, call: pb.WorkerCall) -> pb.ToolResult:
        message = pb.ReplicaMessage(worker_id=worker_id, call=call)
        answer = peer.answers[call.id] = asyncio.get_running_loop().create_future()
        try:
            receivers = await self._channels.send(peer.id, message)
            if receivers is None:
                await self._channels.insist(peer.id, message)
            reply = pb.ReplicaMessage(refused_id=call.id) if receivers == 0 else await answer
        except asyncio.CancelledError:
            self._spawn(self._channels.insist(peer.id, pb.ReplicaMessage(cancel_id=call.id)))
            raise
        finally:
            del peer.answers[call.id]
        if reply and reply.refused_id:
            self._withdraw(peer, worker_id)
            raise NotDeliveredError
        return reply.result.result if reply else lost(call.request.name)

    async def _serve(self, message: pb.ReplicaMessage) -> None:
        """Serves another replica's call with a worker of this one."""
        call_id = message.call.id
        try:
            if link := self._pool.here.get(message.worker_id):
                result = await link.call(message.call)
                reply = pb.ReplicaMessage(result=pb.WorkerResult(id=call_id, result=result))
            else:
                reply = pb.ReplicaMessage(refused_id=call_id)
            await self._channels.insist(message.replica, reply)
        finally:
            self._served[call_id] = None
            asyncio.get_running_loop().call_later(REMEMBER_SECONDS, self._served.pop, call_id)


@asynccontextmanager
async def open_relay(redis: Redis, pool: WorkerPool) -> AsyncIterator[None]:
    relay = _Relay(redis, pool)
    relay.start()
    try:
        yield
    finally:
        await relay.stop()
