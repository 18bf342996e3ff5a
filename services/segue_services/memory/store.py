"""What the Memory service needs of a store."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from segue import pb
from segue_services.core.messages import text_of

PREVIEW_CHARACTERS = 200
PAGE_BYTES = 3 << 20  # of messages, which may hold images. A stock gRPC client takes a reply of 4 MiB.

Position = tuple[int, str]
"""A place in a list: an item's time in microseconds, then its id."""


@dataclass(frozen=True, slots=True)
class Turn:
    earlier: Sequence[pb.StoredMessage]  # oldest first, without errors
    may_recall: bool = True  # false only when the user is known to have no memories


class MemoryStore(ABC):
    """Keeps conversations and memories, apart for each tenant and user of `current_caller()`.

    The service has checked each request, and filled in its ids and times. Calls overlap, and must not
    block the event loop. `conformance.CHECKS` test a store against this contract.
    """

    @abstractmethod
    async def append(self, conversation_id: str, messages: Sequence[pb.StoredMessage], after_id: str) -> bool:
        """Appends those whose ids are new, and makes the conversation if need be.

        When `after_id` is set and is not in the conversation, it writes nothing and returns false.
        """

    @abstractmethod
    async def messages(self, conversation_id: str, before_id: str, limit: int) -> list[pb.StoredMessage]:
        """The last `limit` messages, oldest first. With `before_id`, the last of those before that one.

        It may leave out the earliest, as long as the others pass `PAGE_BYTES` without the first of them.
        """

    @abstractmethod
    async def conversations(self, before: Position | None, limit: int) -> list[pb.Conversation]:
        """The `limit` with the highest positions below `before`, highest first. See `conversation_at`."""

    @abstractmethod
    async def delete_conversation(self, conversation_id: str) -> bool:
        """Deletes it with its messages and the memories that name it. False if it was not there."""

    @abstractmethod
    async def remember(self, memory: pb.Memory, terms: Sequence[str]) -> bool:
        """Stores it under its search terms, in place of any with the same id.

        When it names a conversation that is not there, it writes nothing and returns false.
        """

    @abstractmethod
    async def search(self, terms: Sequence[str], limit: int) -> list[pb.Memory]:
        """Up to `limit` memories that have any of the terms, preferring those with more, in any order."""

    @abstractmethod
    async def memories(self, before: Position | None, limit: int) -> list[pb.Memory]:
        """The `limit` with the highest positions below `before`, highest first."""

    @abstractmethod
    async def forget(self, memory_id: str) -> bool:
        """Deletes a memory. False if it was not there."""

    async def begin_turn(self, conversation_id: str, message: pb.StoredMessage, limit: int) -> Turn:
        """Appends `message` and reads the `limit` before it. Override this to save round trips."""
        await self.append(conversation_id, [message], "")
        earlier: list[pb.StoredMessage] = []
        before_id = message.id
        while (wanted := limit - len(earlier)) and (
            page := await self.messages(conversation_id, before_id, wanted)
        ):
            earlier[:0] = (stored for stored in page if not stored.is_error)
            before_id = page[0].id
        return Turn(earlier)

    async def nearest(self, text: str, limit: int) -> list[tuple[pb.Memory, float]]:
        """The memories closest in meaning, each with its cosine similarity. For a store that has vectors."""
        return []

    async def close(self) -> None:  # noqa: B027
        """Called once, when the server stops."""


def conversation_at(conversation_id: str, last: pb.StoredMessage) -> pb.Conversation:
    """How a conversation is listed while `last` is its last message."""
    spoken = last.message.role not in (pb.ROLE_SYSTEM, pb.ROLE_TOOL)  # end users see the listing
    text = text_of(last.message)[:PREVIEW_CHARACTERS] if spoken else ""
    return pb.Conversation(id=conversation_id, agent=last.agent, last_text=text, last_time=last.time)


def position_of(item: pb.Conversation | pb.Memory) -> Position:
    time = item.time if isinstance(item, pb.Memory) else item.last_time
    return time.ToMicroseconds(), item.id
