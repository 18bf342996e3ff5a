"""The limit on how deep JSON may nest."""

from typing import Any


def nests_too_deep(text: str | bytes, value: Any, levels: int) -> bool:
    """Whether `value`, parsed from `text`, has more than `levels` objects and arrays inside one another."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    if data.count(b"{") + data.count(b"[") <= levels:
        return False
    level = [value]
    for _ in range(levels + 1):
        if not (nested := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    return True
