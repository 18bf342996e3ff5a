"""Fits schemas to the subsets of JSON Schema that providers take."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

Json = dict[str, Any]

LONGEST_REMEMBERED = 16 << 10
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)
_NOT_AT_THE_ROOT = ("allOf", "anyOf", "oneOf", "not", "enum")


def portable_parameters(schema_json: str) -> str:
    """A tool's schema as all providers take it: a plain object with `properties`, and arrays with `items`.

    One tool that breaks these rules fails the whole request. What cannot stay at the root is described there.
    """
    return (_remembered if len(schema_json) < LONGEST_REMEMBERED else _portable)(schema_json)


def _portable(schema_json: str) -> str:
    schema: Json = json.loads(schema_json or "{}")  # orjson would round integers past 64 bits
    for node in _nodes(schema):
        if node.get("type") == "array":
            node.setdefault("items", {})
    properties = schema.get("properties") or {}
    if rules := {word: schema.pop(word) for word in _NOT_AT_THE_ROOT if word in schema}:
        choices: dict[str, list[Any]] = {}
        for word in ("allOf", "anyOf", "oneOf"):
            for branch in rules.get(word, ()):
                for name, part in (branch.get("properties", {}) if isinstance(branch, dict) else {}).items():
                    choices.setdefault(name, []).append(part)
        offered = {name: parts[0] if len(parts) == 1 else {"anyOf": parts} for name, parts in choices.items()}
        properties = offered | properties
        described = f"The arguments must also fit: {json.dumps(rules, ensure_ascii=False)}"
        schema["description"] = f"{schema.get('description', '')} {described}".lstrip()
    return json.dumps(schema | {"type": "object", "properties": properties})


_remembered = lru_cache(1024)(_portable)  # an agent sends the same tools with every call


def is_strict(schema_json: str) -> bool:
    """Whether OpenAI's strict mode takes it: an object, and every object closed with nothing optional."""
    schema = orjson.loads(schema_json)
    return schema.get("type") == "object" and all(
        node.get("additionalProperties") is False
        and set(node.get("required", ())) == set(node.get("properties", ()))
        for node in _nodes(schema)
        if _is_object(node)
    )


def closed(schema_json: str) -> Json | None:
    """The schema as Anthropic takes it: objects closed, bounds only described. None if it holds a map."""
    schema: Json = orjson.loads(schema_json)
    for node in _nodes(schema):
        if _is_object(node):
            if node.get("additionalProperties", not node.get("properties")):
                return None
            node["additionalProperties"] = False
        if bounds := [f"{word}: {node.pop(word)}" for word in _BOUNDS if word in node]:
            node["description"] = f"{node.get('description', '')} ({', '.join(bounds)})".lstrip()
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
    return schema


def _is_object(node: Json) -> bool:
    return node.get("type") == "object" or "properties" in node


def _nodes(schema: Any) -> Iterator[Json]:
    if not isinstance(schema, dict):
        return
    yield schema
    for word, value in schema.items():
        if word in ("properties", "$defs", "definitions") and isinstance(value, dict):
            value = list(value.values())
        elif word not in ("items", "prefixItems", "anyOf", "oneOf", "allOf"):
            continue
        for child in value if isinstance(value, list) else [value]:
            yield from _nodes(child)
