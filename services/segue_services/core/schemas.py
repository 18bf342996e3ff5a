"""Checks JSON against a user's JSON Schema. Each failure is a `ValueError` that a model can act on."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from pydantic_core import SchemaError as PatternError
from pydantic_core import SchemaValidator, core_schema
from referencing import Registry
from referencing.exceptions import Unresolvable

from segue_services.core.nesting import nests_too_deep

FAULTS_SHOWN = 5
FAULT_LENGTH = 300


def parse_json(text: str, nesting: int) -> Any:
    too_deep = ValueError(f"it nests deeper than {nesting} levels (limits.nesting)")
    try:
        value = json.loads(text)  # orjson would round integers past 64 bits
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # others must be able to write it
    except UnicodeError:
        raise ValueError("a string holds half of a surrogate pair") from None
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if nests_too_deep(text, value, nesting):
        raise too_deep
    return value


@lru_cache(maxsize=2048)
def compile_schema(schema_json: str) -> Validator:
    """Its registry is empty, so a `$ref` is never fetched."""
    try:
        schema = json.loads(schema_json or "{}")
        if not isinstance(schema, dict):
            raise ValueError("it is not an object")
        dialect = validators.validator_for(schema, default=Draft202012Validator)
        dialect.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
    except (ValueError, TypeError, AttributeError, RecursionError, SchemaError) as error:
        raise ValueError(str(error).partition("\n")[0][:FAULT_LENGTH]) from None
    schema.pop("$schema", None)  # or a `$ref` to the root would bring back the stock `pattern`
    linear = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    validator: Validator = linear(schema, registry=Registry())
    return validator


def check_value(schema_json: str, value: Any) -> None:
    try:
        faults = list(islice(compile_schema(schema_json).iter_errors(value), FAULTS_SHOWN))
    except (Unresolvable, RecursionError):
        raise ValueError("the schema has a `$ref` that loops or points outside it") from None
    if faults:
        raise ValueError("; ".join(map(_describe, faults)))


def _describe(fault: ValidationError) -> str:
    message = fault.message
    if len(message) > FAULT_LENGTH:  # it opens with the value, and ends with the rule
        message = f"{message[:60]}…{message[60 - FAULT_LENGTH :]}"
    place = ".".join(map(str, fault.absolute_path))[:FAULT_LENGTH]
    return f"{place}: {message}" if place else message


def _pattern(_: Validator, pattern: str, value: object, __: object) -> Iterator[ValidationError]:
    matcher = _linear_matcher(pattern)
    if matcher and isinstance(value, str) and not matcher.isinstance_python(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


@lru_cache(maxsize=2048)
def _linear_matcher(pattern: str) -> SchemaValidator | None:
    """`re` can backtrack for hours while it holds the GIL. A pattern that needs it is left to the tool."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except PatternError:
        return None
