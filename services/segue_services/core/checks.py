"""One check of a JSON Schema, or of a value against it.

As a program, it reads lines of JSON, each the seconds that it may take and the parameters of `check`.
It answers each with a line: what `check` gave, or its fault as a JSON string. When time is up, it exits.
"""

import faulthandler
import json
import sys

from segue_services.core.schemas import check_value, compile_schema, parse_json

MEMORY_BYTES = 1 << 30


def check(schema_json: str, value_json: str | None, is_call: bool, nesting: int) -> str:
    """A call's arguments with their defaults, and `{}` for any other value. Raises `ValueError`."""
    schema = compile_schema(schema_json).schema
    if value_json is None:
        return "{}"
    value = parse_json(value_json, nesting)
    if is_call and not isinstance(value, dict):
        raise ValueError("they must be a JSON object")
    try:
        check_value(schema_json, value)
        _fill_defaults(schema, value)
        return json.dumps(value if is_call else {}, allow_nan=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(str(error).encode(errors="replace").decode()) from None  # of a lone surrogate
    except MemoryError:
        raise
    except Exception as error:  # what a metaschema lets through, such as a `$ref` to a number
        raise ValueError(f"the schema is broken ({type(error).__name__})") from None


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
