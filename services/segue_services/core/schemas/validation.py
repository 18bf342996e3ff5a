"""The checks themselves, with no time limit. Each failure is a `ValueError` that a model can act on."""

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
from segue_services.core.schemas.faults import BrokenSchemaError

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
        raise BrokenSchemaError(str(error).partition("\n")[0][:FAULT_LENGTH]) from None
    schema.pop("$schema", None)  # or a `$ref` to the root would bring back the stock `pattern`
    linear = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    validator: Validator = linear(schema, registry=Registry())
    return validator


def check(schema_json: str, value_json: str | None, is_call: bool, nesting: int) -> str:
    """A call's arguments with their defaults, and `{}` for any other value. Raises `ValueError`."""
    schema = compile_schema(schema_json).schema
    if value_json is None:
        return "{}"
    value = parse_json(value_json, nesting)
    if is_call and not isinstance(value, dict):
        raise ValueError("they must be a JSON object")
    try:
        _check_value(schema_json, value)
        _fill_defaults(schema, value)
        return json.dumps(value if is_call else {}, allow_nan=False)
    except (BrokenSchemaError, MemoryError):
        raise
    except (ValueError, OverflowError) as error:
        raise ValueError(str(error).encode(errors="replace").decode()) from None  # of a lone surrogate
    except Exception as error:  # what a metaschema lets through, such as a `$ref` to a number
        raise BrokenSchemaError(f"the schema cannot be applied ({type(error).__name__})") from None


def _fill_defaults(schema: object, value: object) -> None:
    if not isinstance(schema, dict):
        return
    if isinstance(value, list):
        for item in value:
            _fill_defaults(schema.get("items"), item)
    elif isinstance(value, dict):
        for name, part in schema.get("properties", {}).items():
            if name in value:
                _fill_defaults(part, value[name])
            elif isinstance(part, dict) and part.get("default") is not None:
                value[name] = part["default"]


def _check_value(schema_json: str, value: Any) -> None:
    try:
        faults = list(islice(compile_schema(schema_json).iter_errors(value), FAULTS_SHOWN))
    except (Unresolvable, RecursionError):
        raise BrokenSchemaError("the schema has a `$ref` that loops or points outside it") from None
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
