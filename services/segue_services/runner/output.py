"""Holds an agent's answer to its schema."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from segue import pb
from segue.errors import InvalidRequestError
from segue_services.core.schemas.checker import Checker
from segue_services.core.schemas.validation import compile_schema, parse_json


def check_configured(agent: pb.Agent, nesting: int) -> None:
    """Refuses a definition that could only fail later. The operator's schema needs no time limit."""
    _check_fields(agent, nesting)
    with _blaming("output_schema_json"):
        compile_schema(agent.output_schema_json)


async def check_supplied(agent: pb.Agent, nesting: int, checker: Checker) -> None:
    _check_fields(agent, nesting)
    with _blaming("output_schema_json"):
        await checker.check(agent.output_schema_json)


async def extract(answer: str, schema_json: str, nesting: int, checker: Checker) -> str:
    """The answer's JSON, without a code fence or prose around it. A `ValueError` says what is wrong."""
    try:
        parse_json(answer, nesting)
    except ValueError:
        if not (opening := re.search(r"[{\[]", answer[max(answer.find("```"), 0) :])):
            raise
        rest = opening.string[opening.start() :]
        answer = rest[: rest.rfind("}" if opening[0] == "{" else "]") + 1] or rest
    await checker.check(schema_json, answer)
    return answer


def _check_fields(agent: pb.Agent, nesting: int) -> None:
    for field in "persona_json", "output_schema_json":
        with _blaming(field):
            parse_json(getattr(agent, field) or "null", nesting)
    if min(agent.max_tool_rounds, agent.budget.max_tokens, agent.budget.max_cost_nanos) < 0:
        raise InvalidRequestError("max_tool_rounds and budget must not be negative.")


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidRequestError(f"{field} is not valid: {error}.") from None
