"""Ranks pages against a query with BM25. A conversation has too few pages to need a stored index."""

import heapq
import math
import re
from collections.abc import Sequence

MOST_TERMS = 32
SNIPPET_LENGTH = 700
_K1, _B = 1.2, 0.75
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han


def best_pages(query: str, pages: Sequence[str], count: int) -> list[tuple[int, str]]:
    """The indexes of the best pages, each with the passage around its rarest term."""
    if not any(pages):
        return []
    terms = _terms(query)
    counts = [[text.count(term) for term in terms] for text in map(_searchable, pages)]
    rarities = [
        math.log(1 + len(pages) / (sum(map(bool, column)) + 0.5)) for column in zip(*counts, strict=True)
    ]
    usual_length = sum(map(len, pages)) / len(pages)

    def score(index: int) -> float:
        damping = _K1 * (1 - _B + _B * len(pages[index]) / usual_length)
        return sum(rarity * n / (n + damping) for rarity, n in zip(rarities, counts[index], strict=True))

    def snippet(index: int) -> str:
        _, term = max((r, term) for r, term, n in zip(rarities, terms, counts[index], strict=True) if n)
        start = max(0, _searchable(pages[index]).find(term) - SNIPPET_LENGTH // 3)
        return pages[index][start : start + SNIPPET_LENGTH]

    matches = (index for index, row in enumerate(counts) if any(row))
    return [(index, snippet(index)) for index in heapq.nlargest(count, matches, key=score)]


def _searchable(page: str) -> str:
    return page.lower().replace("-\n", "")


def _terms(query: str) -> list[str]:
    """Words, which match as substrings, and pairs of characters in scripts that have no spaces."""
    terms = []
    for unspaced, word in re.findall(rf"([{_UNSPACED}]+)|([^\s{_UNSPACED}]+)", query.lower()):
        terms += [unspaced[i : i + 2] for i in range(len(unspaced) - 1)] or [unspaced]
        word = word.strip(".,;:!?\"'()[]")
        terms.append(word.removesuffix("s") if len(word) > 3 else word)
    return list(dict.fromkeys(filter(None, terms)))[:MOST_TERMS]
