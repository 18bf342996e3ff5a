"""A short stored turn with one tool call, on Postgres and Redis and on the embedded engine."""

import re
from statistics import median

import psycopg
import redis

from benchmarks.contest import ROUNDS
from benchmarks.databases import running
from benchmarks.processes import Tree
from benchmarks.report import Figure
from benchmarks.rig import cpu_of
from benchmarks.subjects.turns import SHORT
from tests.support.stores import Postgres, Redis


async def measure(rig):
    load = rig.sized(SHORT)
    with running(Postgres) as postgres, running(Redis) as cache, redis.Redis.from_url(cache.url) as probe:
        url = postgres.create_database()
        async with rig.serve() as alone, rig.serve(database_url=url, redis_url=cache.url) as server:
            rounds = [
                [
                    await cpu_of(each.process, load, each.stubs.respond) / load.requests
                    for each in (alone, server)
                ]
                for _ in range(ROUNDS)
            ]
            yield Figure("segue's CPU, embedded", median(embedded for embedded, _ in rounds), "ms")
            yield Figure("segue's CPU, on a cluster", median(clustered for _, clustered in rounds), "ms")
            yield Figure("cluster over embedded", median(b / a for a, b in rounds), "×", at_most=2)

            postmaster = int((postgres.folder / "data/postmaster.pid").read_text().split()[0])
            for name, pid in (("Postgres", postmaster), ("Redis", probe.info()["process_id"])):
                cost = await cpu_of(Tree(pid), load, server.stubs.respond) / load.requests
                yield Figure(f"{name}'s CPU", cost, "ms")
                yield Figure(f"turns a second that would fill one core of {name}", 1 / cost)

            with psycopg.connect(url, autocommit=True) as connection:  # last, since the log costs CPU
                connection.execute("ALTER SYSTEM SET log_statement = 'all'")
                connection.execute("SELECT pg_reload_conf()")
            probe.config_resetstat()
            await load.run(server.stubs.respond)
            statements = re.findall(
                r"LOG:  (?:statement|execute \S+): (\w+)", (postgres.folder / "log").read_text()
            )
            yield Figure("SQL statements, with BEGIN and COMMIT", len(statements) / load.requests)
            yield Figure("SQL commits", statements.count("COMMIT") / load.requests)
            yield Figure("Redis commands", probe.info()["total_commands_processed"] / load.requests)
