"""segue as one process, as five, and on Postgres and Redis: first nearly empty, then well used."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import redis

from benchmarks.databases import copy_run, running
from benchmarks.processes import Tree
from benchmarks.rig import Rig, Server
from benchmarks.stubs import HEADERS, user_message
from segue import pb
from segue.channel import open_channel
from segue_services.config import Config
from segue_services.core.caller import Caller, acting_as
from segue_services.serving.assembly import SERVICE_NAMES
from segue_services.serving.auth import peer_headers
from segue_services.serving.keys import own_secret
from segue_services.store.database import open_database
from tests.support.ports import free_port
from tests.support.provider import FakeProvider, Reply, prompt_of
from tests.support.runs import asked, events_of, member, team, turn, written_plan
from tests.support.servers import stubs
from tests.support.stores import Postgres, Redis

MODES = ("embedded", "split", "cluster")
TOOLS = Path(__file__).with_name("tools.py")
_SCRIPTS = ("etaoinshrdlucmfwyp", "etaoinshrdlucmfwyp", "éèàüöñçß", "оеаинтсрвл", "的一是不了人我在有他")


@dataclass(frozen=True)
class Size:
    characters: int  # of a prompt, an argument or a document
    agents: int  # in a team
    items: int  # memories, agents, tools and keys, and the messages of one conversation
    runs: int  # in the store, each with its conversation

    @cached_property
    def text(self) -> str:
        """Words of several scripts, the same in each run."""
        chance = random.Random(1)
        words = [
            "".join(chance.choices(chance.choice(_SCRIPTS), k=chance.randint(2, 9))) for _ in range(5000)
        ]
        return " ".join(chance.choices(words, k=self.characters // 3))[: self.characters]

    def passage(self, characters: int = 200) -> str:
        """A part of the text that no other passage equals."""
        start = random.randrange(max(self.characters - characters, 1))
        return f"{uuid4().hex} {self.text[start : start + characters]}"


SMALL, LARGE, QUICK = Size(100, 2, 2, 0), Size(500_000, 100, 1000, 50_000), Size(10_000, 5, 20, 100)


def _reply(body: dict) -> Reply:
    """The model. A prompt with `[hang]` gets no whole answer, and one that ends in `[refund]` a call."""
    prompt = prompt_of(body).rstrip()
    if asked(body) == "planner":
        return Reply(written_plan(("a",), ("b", "a")))
    if prompt.endswith("[refund]"):
        return Reply(calls=[("refund", {"text": "tea"})])
    return Reply("A short answer. " * 10, hang_after=1 if "[hang]" in prompt else None)


class Site:
    """A running segue. `public` and `internal[service]` are stubs, and `run` is a team's finished run."""

    def __init__(self, stack: AsyncExitStack, mode: str, front: Server, trees: list[Tree]) -> None:
        self.mode, self.front, self.trees = mode, front, trees
        self.internal = {}
        self._stack = stack

    async def connect(self, config: Config, addresses: dict[str, str]) -> None:
        self.db = await self._stack.enter_async_context(open_database(config))
        with acting_as(Caller()):
            proof = peer_headers(own_secret(self.front.home, "service_key"))
        for name, address in addresses.items():
            channel = await self._stack.enter_async_context(open_channel(address))
            self.internal[name] = getattr(stubs(channel, address, proof), name)
            if name == "planner":
                self.public = stubs(channel, address, HEADERS)

    async def stock(self, size: Size) -> None:
        self.size = size
        model = (await events_of(turn(self.public, conversation_id=uuid4().hex)))[-1].finished.run
        await self.db.write(lambda sql: copy_run(sql, model, size.runs))
        self.run = (await events_of(self.start_team(size.passage(20_000))))[-1].finished.run
        self.conversation_id = await self.conversation()
        for start in range(0, size.items, 100):
            batch = range(start, min(start + 100, size.items))
            await asyncio.gather(*(make() for _ in batch for make in (self.memory, self.agent)))
        worker = await self.worker()
        self._stack.push_async_callback(worker.aclose)
        if not self.db.is_sqlite:  # as autovacuum would within a minute
            await self.db.write(lambda sql: sql.exec_driver_sql("ANALYZE"))

    def plan(self) -> pb.Plan:
        """Each member needs one before it."""
        needs = [[f"m{number // 3}"] * (number > 0) for number in range(self.size.agents)]
        return pb.Plan(agents=[member(f"m{number}", *own) for number, own in enumerate(needs)])

    def start_team(self, task: str):
        return team(self.public, *self.plan().agents, task=task)

    def messages(self) -> list[pb.StoredMessage]:
        return [pb.StoredMessage(message=user_message(self.size.passage())) for _ in range(self.size.items)]

    def new_agent(self) -> pb.Agent:
        return pb.Agent(name=uuid4().hex, scope="stock", role=self.size.passage(), tools=["echo"])

    async def conversation(self) -> str:
        request = pb.AppendMessagesRequest(conversation_id=uuid4().hex, messages=self.messages())
        await self.public.memory.append_messages(request)
        return request.conversation_id

    async def memory(self) -> str:
        request = pb.RememberRequest(memory=pb.Memory(text=self.size.passage()))
        return (await self.public.memory.remember(request)).memory.id

    async def agent(self) -> str:
        return (
            await self.public.runner.create_agent(pb.CreateAgentRequest(agent=self.new_agent()))
        ).agent.name

    async def hanging_run(self) -> str:
        return (await events_of(self.start_team("[hang]"), until="text_delta"))[-1].run_id

    async def waiting_call(self) -> pb.Event:
        return (await events_of(turn(self.public, f"{self.size.text} [refund]"), until="approval_request"))[
            -1
        ]

    async def worker(self):
        """The stream of a worker that is ready."""
        schema = '{"type": "object", "properties": {"city": {"type": "string"}}}'
        tools = [
            pb.Tool(name=f"t{uuid4().hex}", description=self.size.passage(), parameters_json=schema)
            for _ in range(self.size.items)
        ]

        async def requests():
            yield pb.ConnectRequest(hello=pb.WorkerHello(name="survey", tools=tools))
            await asyncio.Event().wait()

        stream = self.public.toolhost.connect(requests())
        if not (await anext(stream)).ready:
            raise RuntimeError("A worker was not taken in.")
        return stream


@asynccontextmanager
async def open_site(rig: Rig, mode: str) -> AsyncIterator[Site]:
    async with AsyncExitStack() as stack:
        provider = await stack.enter_async_context(FakeProvider(_reply))
        home, trees = rig.new_folder(), []
        settings = {
            "providers": {"fake": provider.config(price={"input": 0.1, "output": 1}, context_tokens=10**6)},
            "agents": {"clerk": {"role": "Takes notes.", "tools": ["echo", "refund"]}},
            "tools": {"python": [str(TOOLS)]},
        }
        if mode == "cluster":
            postgres, cache = (stack.enter_context(running(kind)) for kind in (Postgres, Redis))
            settings |= {"database_url": postgres.create_database(), "redis_url": cache.url}
            with redis.Redis.from_url(cache.url) as probe:
                trees.append(Tree(probe.info()["process_id"]))
            trees.append(Tree(int((postgres.folder / "data/postmaster.pid").read_text().split()[0])))
        peers = {}
        if mode == "split":
            ports = {name: free_port() for name in SERVICE_NAMES if name != "planner"}
            peers = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
            settings["server"] = {"peers": peers}
            for name, port in ports.items():
                peer = await stack.enter_async_context(rig.serve(home, name, port=port, **settings))
                trees.append(peer.process)
        front = await stack.enter_async_context(rig.serve(home, *["planner"] * bool(peers), **settings))
        site = Site(stack, mode, front, [front.process, *trees])
        await site.connect(
            Config.model_validate(settings | {"home": home}),
            dict.fromkeys(SERVICE_NAMES, front.address) | peers,
        )
        yield site
