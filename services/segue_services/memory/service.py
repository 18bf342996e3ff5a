"""The Memory service."""

from segue import pb
from segue.errors import InvalidRequestError, NotFoundError
from segue_services.config.memory import MemoryConfig
from segue_services.core.ids import check_id
from segue_services.core.messages import text_of
from segue_services.core.paging import cut_page, how_many_fit, page_key, page_size
from segue_services.journal.purge import purge_conversation
from segue_services.memory.history import whole_exchanges
from segue_services.memory.recall import Recaller, fitted
from segue_services.memory.requests import (
    complete_memory,
    complete_message,
    complete_messages,
    required_id,
)
from segue_services.memory.store import PAGE_BYTES, MemoryStore, position_of
from segue_services.memory.terms import Vocabulary
from segue_services.store import Stores

USUAL_RECALL = 5
LARGEST_RECALL = 100


class MemoryService:
    def __init__(self, config: MemoryConfig, store: MemoryStore, stores: Stores) -> None:
        self._config = config
        self._store = store
        self._stores = stores
        self._vocabulary = Vocabulary(config.languages)
        self._recaller = Recaller(config, store, self._vocabulary)

    async def begin_turn(self, request: pb.BeginTurnRequest) -> pb.BeginTurnResponse:
        conversation_id = required_id("conversation_id", request.conversation_id)
        message = complete_message(request.message)
        turn = await self._store.begin_turn(conversation_id, message, max(request.history_limit, 0))
        response = pb.BeginTurnResponse(history=whole_exchanges(stored.message for stored in turn.earlier))
        if request.recall and turn.may_recall:
            memories = await self._recaller.recall(text_of(message.message), USUAL_RECALL)
            response.memories.extend(fitted(memories, self._config.recall_bytes))
        return response

    async def append_messages(self, request: pb.AppendMessagesRequest) -> pb.AppendMessagesResponse:
        conversation_id = required_id("conversation_id", request.conversation_id)
        after_id = check_id("after_id", request.after_id)
        messages = complete_messages(request)
        if messages and not await self._store.append(conversation_id, messages, after_id):
            raise NotFoundError(
                f"Conversation {conversation_id!r} has no message {after_id!r}. It may have been deleted."
            )
        return pb.AppendMessagesResponse()

    async def list_messages(self, request: pb.ListMessagesRequest) -> pb.ListMessagesResponse:
        conversation_id = required_id("conversation_id", request.conversation_id)
        size = page_size(request.page_size)
        (before_id,) = page_key(request.page_token, str) or ("",)
        found = await self._store.messages(conversation_id, before_id, size + 1)
        if not found:
            raise _no_conversation(conversation_id)
        found.reverse()
        fitting = how_many_fit((message.ByteSize() for message in found), PAGE_BYTES)
        page, token = cut_page(found, min(fitting, size), lambda message: [message.id])
        response = pb.ListMessagesResponse(messages=page[::-1], next_page_token=token)
        for message in response.messages:
            message.ClearField("metadata")
        return response

    async def list_conversations(self, request: pb.ListConversationsRequest) -> pb.ListConversationsResponse:
        size = page_size(request.page_size)
        found = await self._store.conversations(page_key(request.page_token, int, str), size + 1)
        page, token = cut_page(found, size, position_of)
        return pb.ListConversationsResponse(conversations=page, next_page_token=token)

    async def delete_conversation(
        self, request: pb.DeleteConversationRequest
    ) -> pb.DeleteConversationResponse:
        conversation_id = required_id("conversation_id", request.conversation_id)
        runs = await purge_conversation(self._stores, conversation_id)  # first, so that none writes again
        if not await self._store.delete_conversation(conversation_id) and not runs:
            raise _no_conversation(conversation_id)
        return pb.DeleteConversationResponse()

    async def remember(self, request: pb.RememberRequest) -> pb.RememberResponse:
        memory = complete_memory(request.memory, self._config.memory_bytes)
        if not await self._store.remember(memory, self._vocabulary.terms_of(memory.text)):
            raise _no_conversation(memory.conversation_id)
        return pb.RememberResponse(memory=memory)

    async def recall(self, request: pb.RecallRequest) -> pb.RecallResponse:
        if request.limit < 0:
            raise InvalidRequestError("limit must not be negative.")
        limit = min(request.limit or USUAL_RECALL, LARGEST_RECALL)
        return pb.RecallResponse(memories=await self._recaller.recall(request.query, limit))

    async def list_memories(self, request: pb.ListMemoriesRequest) -> pb.ListMemoriesResponse:
        size = page_size(request.page_size)
        found = await self._store.memories(page_key(request.page_token, int, str), size + 1)
        page, token = cut_page(found, size, position_of)
        return pb.ListMemoriesResponse(memories=page, next_page_token=token)

    async def forget(self, request: pb.ForgetRequest) -> pb.ForgetResponse:
        if not await self._store.forget(required_id("id", request.id)):
            raise NotFoundError(f"There is no memory {request.id!r}. List the memories to see their ids.")
        return pb.ForgetResponse()


def _no_conversation(conversation_id: str) -> NotFoundError:
    return NotFoundError(
        f"There is no conversation {conversation_id!r}. List the conversations to see their ids."
    )
