"""The Compose file, as Compose itself reads it. No container is started."""

import json
import os
import shutil
from pathlib import Path

import pytest

from segue_services.config.files import load_config
from tests.deploy.support import ROOT, CommandFailed, follow_docs, needs, run

pytestmark = needs("docker-compose", "promtool", "openssl")


@pytest.fixture
async def checkout(tmp_path):
    shutil.copy(ROOT / "compose.yaml", tmp_path)
    shutil.copytree(ROOT / "k8s", tmp_path / "k8s")
    await follow_docs("> .env", tmp_path)
    return tmp_path


async def resolved(folder):
    command = "docker-compose", "config", "--format", "json"
    return json.loads(await run(*command, cwd=folder, env={"PATH": os.environ["PATH"]}))


async def test_it_resolves_to_files_that_exist_and_ports_on_loopback(checkout):
    project = await resolved(checkout)
    services = project["services"]
    assert services.keys() == {"segue", "postgres", "redis", "prometheus", "grafana"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    sources = {mount["target"]: Path(mount["source"]) for mount in mounts if mount["type"] == "bind"}
    assert all(source.exists() for source in sources.values())
    assert load_config(sources[services["segue"]["command"][-1]]).server.host == "0.0.0.0"

    config = sources["/etc/prometheus/alerts.yaml"].with_name("prometheus.yml")
    config.write_text(project["configs"]["prometheus"]["content"])
    keys = services["segue"]["environment"]
    assert keys["SEGUE_METRICS_KEY"] in config.read_text() and keys["SEGUE_API_KEY"] not in config.read_text()
    await run("promtool", "check", "config", config)


@pytest.mark.parametrize(
    "name", ["SEGUE_API_KEY", "SEGUE_METRICS_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD", "GRAFANA_PASSWORD"]
)
async def test_no_password_has_a_default(checkout, name):
    file = checkout / ".env"
    file.write_text(file.read_text().replace(name, "OTHER"))
    with pytest.raises(CommandFailed, match=f"{name} is missing"):
        await resolved(checkout)
