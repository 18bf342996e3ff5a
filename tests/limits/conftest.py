import json
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio

import segue
from tests.limits.caps import capped
from tests.support.servers import Process

KEY = "an-operator-key-for-tests"


@pytest.fixture
async def connect(serve):
    """`await connect(config)` starts a server, and gives an SDK client of it."""
    async with AsyncExitStack() as stack:

        async def start(config=None):
            return await stack.enter_async_context(segue.AsyncClient((await serve(config)).address))

        yield start


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def module_process(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("process") / "segue.yaml"
    process = Process(file, env={"SEGUE_API_KEY": KEY, "SEGUE_HOME": str(file.parent)})
    process.api_key, process.home = KEY, file.parent
    async with request.module.PROVIDER() as process.provider:
        providers = {"only": process.provider.config()}
        file.write_text(json.dumps({"providers": providers, **request.module.SETTINGS}))
        yield process
        await process.kill()


@pytest_asyncio.fixture(loop_scope="module")
async def process(module_process, home):
    """A `segue serve` with the module's `SETTINGS` and `PROVIDER`, which its tests share."""
    module_process.provider.requests.clear()
    return await module_process.start() if module_process.ended else module_process


@pytest_asyncio.fixture(loop_scope="module")
async def client(process):
    async with segue.AsyncClient(process.address, api_key=KEY) as client:
        yield client


@pytest.fixture
def usual_cap(process):
    with capped(process.child.pid):
        yield
