"""Long-term memories in SQL, found through each database's full-text index."""

import json
import math
from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, delete, insert, select, text

from segue import pb
from segue_services.memory.sql.digests import digest
from segue_services.store.engines import lock
from segue_services.store.scope import owned, owner
from segue_services.store.tables.memory import conversations, memories

NEWEST_HITS = 1000  # how many memories a search reads for one term, however common it is

# A row for each of a JSON list of queries, with the numbers of its hits as a JSON list.
_HITS = {
    "sqlite": text(
        "SELECT value, (SELECT json_group_array(rowid) FROM"
        " (SELECT rowid FROM memory_search(value) ORDER BY rowid DESC LIMIT :most))"
        " FROM json_each(:queries)"
    ),
    # `+ 0` keeps the planner from walking the whole table in the primary key's order.
    "postgresql": text(
        "SELECT value, CAST(to_json(ARRAY(SELECT number FROM memories"
        " WHERE array_to_tsvector(string_to_array(terms, ' ')) @@ CAST(value AS tsquery)"
        " ORDER BY number + 0 DESC LIMIT :most)) AS text)"
        " FROM json_array_elements_text(CAST(:queries AS json))"
    ),
}
_AND = {"sqlite": " AND ", "postgresql": " & "}
_HOLD_CONVERSATION = (
    select(conversations.c.id)
    .where(owned(conversations), conversations.c.id == bindparam("conversation"))
    .with_for_update(read=True, key_share=True)
)
_NUMBERED = select(memories.c.number, memories.c.content, owned(memories)).where(
    memories.c.number.in_(bindparam("numbers", expanding=True))
)
_ADD = insert(memories).inline()
_DELETE = delete(memories).where(memories.c.digest == bindparam("memory"))


def _tokens(terms: Sequence[str]) -> list[str]:
    """The terms as the index holds them: hashed with their owner.

    So a search reads only its own user's entries, and no text can act as query syntax.
    """
    return [digest(term)[:6].hex() for term in terms]


def put(connection: Connection, memory: pb.Memory, terms: Sequence[str], **columns: object) -> bool:
    place = owner()
    lock(connection, f"memories {place}")  # so that a user's memories commit in the order of their numbers
    conversation_id = memory.conversation_id or None
    if conversation_id and not connection.scalar(_HOLD_CONVERSATION, {"conversation": conversation_id}):
        return False
    remove(connection, memory.id)
    row = {
        "id": memory.id,
        "digest": digest(memory.id),
        "conversation_id": conversation_id,
        "time": memory.time.ToMicroseconds(),
        "terms": " ".join(_tokens(terms)),
        "content": memory.SerializeToString(),
    }
    connection.execute(_ADD, place | row | columns)
    return True


def search(connection: Connection, terms: Sequence[str], limit: int) -> list[pb.Memory]:
    """Scores each memory by how rare its matching terms are, and breaks ties for the newer."""
    hits = _hits(connection, _tokens(terms))
    common = [token for token, numbers in hits.items() if len(numbers) == NEWEST_HITS]
    if len(common) > 1:  # an older memory that has them all was missed so far
        hits |= _hits(connection, [_AND[connection.dialect.name].join(common)])
    scores: Counter[int] = Counter()
    for numbers in filter(None, hits.values()):
        scores.update(dict.fromkeys(numbers, round(100 * math.log(2 * NEWEST_HITS / len(numbers)))))
    best = sorted(scores, key=lambda number: (scores[number], number), reverse=True)[:limit]
    return list(numbered(connection, best).values())


def _hits(connection: Connection, queries: list[str]) -> dict[str, list[int]]:
    parameters = {"queries": json.dumps(queries), "most": NEWEST_HITS}
    rows = connection.execute(_HITS[connection.dialect.name], parameters)
    return {query: json.loads(numbers) for query, numbers in rows}


def numbered(connection: Connection, numbers: Collection[int]) -> dict[int, pb.Memory]:
    """The caller's among these. Ownership is a column: as a filter it draws SQLite to the wrong index."""
    rows = connection.execute(_NUMBERED, {"numbers": list(numbers)}) if numbers else ()
    return {number: pb.Memory.FromString(content) for number, content, is_owned in rows if is_owned}


def remove(connection: Connection, memory_id: str) -> bool:
    return connection.execute(_DELETE, {"memory": digest(memory_id)}).rowcount > 0
