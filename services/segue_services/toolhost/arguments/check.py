"""Checks a call's arguments against the tool's JSON Schema, and fills in defaults.

As a program, it reads lines of JSON, each the seconds that it may take and the parameters of `check`.
It answers each with a line: the arguments, or the fault as a JSON string. When time is up, it exits.
"""

import faulthandler
import json
import sys

from segue_services.core.schemas import check_value, compile_schema, parse_json

MEMORY_BYTES = 1 << 30


def check(schema_json: str, arguments_json: str | None, nesting: int) -> str:
    """The arguments with their defaults. With None, only the schema is checked. Raises `ValueError`."""
    try:
        schema = compile_schema(schema_json).schema
    except ValueError as error:
        raise ValueError(f"its schema is not a JSON Schema: {error}") from None
    if arguments_json is None:
        return "{}"
    try:
        arguments = parse_json(arguments_json.strip() or "{}", nesting)
        if not isinstance(arguments, dict):
            raise ValueError("they must be a JSON object")
        check_value(schema_json, arguments)
        _fill_defaults(schema, arguments)
        return json.dumps(arguments, allow_nan=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"its arguments are bad: {error}. Mend them and call again") from None
    except MemoryError:
        raise
    except Exception as error:  # what a metaschema lets through, such as a `$ref` to a number
        raise ValueError(f"its schema is broken ({type(error).__name__})") from None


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


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    for line in sys.stdin.buffer:
        seconds, *parameters = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)  # it needs neither the GIL nor the server
        try:
            answer = check(*parameters)
        except ValueError as error:
            answer = json.dumps(str(error))
        faulthandler.cancel_dump_traceback_later()
        print(answer, flush=True)


if __name__ == "__main__":
    main()
