"""What a subject measures with: the paced provider, `segue serve` in a process of its own, and sizes."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks.processes import Child, Tree, started
from benchmarks.script import Ask, Load
from benchmarks.stubs import API_KEY, Stubs
from benchmarks.wires import MODEL
from segue.channel import open_channel
from tests.support.ports import free_port

SEGUE = Path(sys.executable).with_name("segue")


@dataclass(frozen=True)
class Server:
    process: Child
    stubs: Stubs
    address: str
    http_url: str
    home: Path
    start_seconds: float


@dataclass(frozen=True)
class Rig:
    quick: bool
    with_peers: bool
    folder: Path
    provider_url: str
    http: aiohttp.ClientSession

    def size(self, full: int) -> int:
        return max(full // 20, min(full, 2)) if self.quick else full

    def sized(self, load: Load) -> Load:
        if not self.quick:
            return load
        script = replace(load.script, tokens=min(load.script.tokens, max(load.script.tokens // 5, 20)))
        return Load(max(load.clients // 5, 1), script, min(load.rounds, 3))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def provider(self, api: str = "openai-chat", root: str = "v1") -> dict[str, Any]:
        """An entry for `providers`."""
        url, price = f"{self.provider_url}/{root}", {"input": 0.15, "output": 0.6}
        return {"api": api, "base_url": url, "model": MODEL, "price": price, "context_tokens": 1_000_000}

    @asynccontextmanager
    async def serve(
        self, home: Path | None = None, *services: str, port: int = 0, **sections: Any
    ) -> AsyncIterator[Server]:
        """A server with default settings, and the agent `clerk`, which has the tool `note`."""
        home = home or self.new_folder()
        config = {
            "home": str(home),
            "providers": {"paced": self.provider()},
            "agents": {"clerk": {"role": "Takes notes.", "tools": ["note"]}},
            "tools": {"python": [str(Path(__file__).with_name("tools.py"))]},
        }
        (home / "segue.yaml").write_text(json.dumps(config | sections))
        port, http_port = port or free_port(), free_port()
        options = (*services, "--config", home / "segue.yaml", "--port", port, "--http-port", http_port)
        address, http_url, start = f"127.0.0.1:{port}", f"http://127.0.0.1:{http_port}", time.perf_counter()
        async with started(SEGUE, "serve", *options, SEGUE_API_KEY=API_KEY) as process:
            await process.listening(http_port)
            while (await self.http.head(f"{http_url}/readyz")).status != 200:
                await process.listening(port)
            ready = time.perf_counter() - start
            async with open_channel(address) as channel:
                yield Server(process, Stubs(channel), address, http_url, home, ready)


async def cpu_of(process: Tree, load: Load, ask: Ask) -> float:
    """The seconds that a load costs a process that is warm."""
    await load.warm_up.run(ask)
    return await process.cpu_of(lambda: load.run(ask))


@asynccontextmanager
async def open_rig(quick: bool, with_peers: bool) -> AsyncIterator[Rig]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard)), hard))  # for 1,000 streams
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="segue-bench-") as folder:
        async with (
            started(sys.executable, "-m", "benchmarks.provider", port) as provider,
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        ):
            await provider.listening(port)
            yield Rig(quick, with_peers, Path(folder), f"http://127.0.0.1:{port}", http)
