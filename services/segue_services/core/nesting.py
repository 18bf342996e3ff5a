"""The limit on how deep JSON may nest."""

from typing import Any


def nests_too_deep(text: str | bytes, value: Any, levels: int) -> bool:
    """`nests_deeper` for a value with its JSON text. One with few brackets is spared the walk."""
    brackets = (
        text.count("{") + text.count("[") if isinstance(text, str) else text.count(b"{") + text.count(b"[")
    )
    return brackets > levels and nests_deeper(value, levels)


def nests_deeper(value: Any, levels: int) -> bool:
    """Whether parsed JSON has more than `levels` objects and arrays inside one another."""
    level = [value]
    for _ in range(levels + 1):
        if not (nested := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    return True
