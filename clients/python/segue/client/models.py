"""The Gateway's calls."""

from collections.abc import Iterable
from typing import Literal

from segue import pb, values
from segue.client.base import Calls
from segue.streams import AsyncReplyStream


class ModelCalls(Calls):
    def generate(
        self,
        messages: values.MessageLike | Iterable[values.MessageLike],
        *,
        system: str = "",
        images: values.ImageLike | Iterable[values.ImageLike] = (),
        model: values.ModelLike = None,
        tools: values.ToolLike | Iterable[values.ToolLike] = (),
        tool_choice: Literal["none", "required"] | None = None,
        json: bool = False,
        output_schema: values.SchemaLike = None,
        providers: values.Names = (),
    ) -> AsyncReplyStream:
        """One model reply. `images` join the last message. Tool calls are returned, not run."""
        *earlier, last = values.several(messages) or [""]
        opening = [{"role": "system", "content": system}] if system else []
        request = pb.GenerateRequest(
            messages=[*map(values.message, opening + earlier), values.message(last, images)],
            model=values.model(model),
            tools=map(values.tool, values.several(tools)),
            tool_choice=values.enum(pb.ToolChoice, tool_choice),
            json=json,
            output_schema_json=values.schema(output_schema),
            allowed_providers=values.several(providers),
        )
        return AsyncReplyStream(self._transport, self._user, self._on_error, request)

    async def list_providers(self) -> list[pb.ProviderInfo]:
        """In failover order."""
        return list((await self._call(pb.ListProvidersRequest(), pb.ListProvidersResponse)).providers)

    async def set_provider_key(self, name: str, key: str) -> pb.SetProviderKeyResponse:
        """Tests a known provider's key and stores it on the server. An empty key removes it."""
        return await self._call(pb.SetProviderKeyRequest(name=name, key=key), pb.SetProviderKeyResponse)

    async def check_provider(self, name: str) -> pb.CheckProviderResponse:
        """Tests a provider with a free call."""
        return await self._call(pb.CheckProviderRequest(name=name), pb.CheckProviderResponse)
