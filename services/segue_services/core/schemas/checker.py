"""Checks JSON against a schema: here when that is sure to be quick, else in a child with a time limit.

A small schema or value can keep a validator busy for hours. A thread could not be stopped, and would share
the GIL with every tenant's calls.
"""

import asyncio
import json
import re
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path

import orjson

from segue.errors import LimitError
from segue_services.core.places import Places
from segue_services.core.schemas.faults import BrokenSchemaError

PROCESSES = 4
SECONDS, SECONDS_A_MIB = 3, 20
QUICK_PAIRS = 2000  # of a part of the schema and a part of the value
QUICK_SCHEMA_PARTS = 100
# Without these keywords, each such pair is compared once at most. An escape could spell any of them.
_UNBOUNDED = re.compile(r'"(pattern|\$ref|\$dynamicRef|\$recursiveRef|uniqueItems|unevaluated)|\\u00[0-7]')
_PROGRAM = Path(__file__).with_name("child.py")


class Checker:
    """Its checks raise `ValueError` for a fault, and `LimitError` when time or memory runs out."""

    def __init__(self, nesting: int, request_bytes: int) -> None:
        self._nesting, self._request_bytes = nesting, request_bytes
        self._places = Places(PROCESSES)
        self._idle: list[Process] = []

    async def check(self, schema_json: str, value_json: str | None = None) -> None:
        """With no value, it checks only the schema."""
        await self._check(schema_json, value_json, False)

    async def checked_arguments(self, schema_json: str, arguments_json: str) -> str:
        """A call's arguments, with their defaults."""
        return await self._check(schema_json, arguments_json.strip() or "{}", True)

    async def aclose(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def _check(self, schema_json: str, value_json: str | None, is_call: bool) -> str:
        parameters = schema_json, value_json, is_call, self._nesting
        if _is_quick(schema_json, value_json):
            from segue_services.core.schemas.validation import check

            return check(*parameters)
        seconds = SECONDS + SECONDS_A_MIB * (len(schema_json) + len(value_json or "")) // (1 << 20)
        async with self._places.take():
            answer = await self._ask(orjson.dumps([seconds, *parameters]))
        if not answer:
            raise LimitError(
                f"The check of a JSON Schema took over {seconds} s, or too much memory."
                " Use a simpler schema, or a smaller value."
            )
        if answer.startswith("["):
            broken, fault = json.loads(answer)
            raise (BrokenSchemaError if broken else ValueError)(fault)
        return answer

    async def _ask(self, question: bytes) -> str:
        """A child's answer, which is empty when the child ended or said too much."""
        self._idle = [child for child in self._idle if child.returncode is None]
        child = self._idle.pop() if self._idle else await self._start()
        assert child.stdin and child.stdout
        try:
            child.stdin.write(question + b"\n")
            answer = await child.stdout.readuntil()
        except BaseException as error:
            await _end(child)
            if isinstance(error, EOFError | asyncio.LimitOverrunError):
                return ""
            raise
        self._idle.append(child)
        return answer.decode().rstrip()

    async def _start(self) -> Process:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", _PROGRAM),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=3 * self._request_bytes,  # an answer is ASCII, with escapes
            start_new_session=True,  # so that Ctrl-C reaches only the server
        )


async def _end(child: Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.communicate()


def _is_quick(schema_json: str, value_json: str | None) -> bool:
    parts = _parts(schema_json)
    if parts > QUICK_SCHEMA_PARTS or value_json is None:
        return parts <= QUICK_SCHEMA_PARTS
    return parts * _parts(value_json) <= QUICK_PAIRS and not _UNBOUNDED.search(schema_json)


def _parts(json_text: str) -> int:
    """No fewer than its values, with a long string counted as several."""
    return 1 + sum(map(json_text.count, ",[{")) + len(json_text) // 200
