"""What one agent works with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from segue import pb
from segue.errors import from_detail
from segue_services.config.limits import Limits
from segue_services.core.contracts import Gateway, Recorder, ToolHost
from segue_services.core.schemas.checker import Checker
from segue_services.journal.entries import Scribe


@dataclass(frozen=True)
class Services:
    gateway: Gateway
    tools: ToolHost
    limits: Limits
    checker: Checker


class Desk(Scribe):
    """An agent's assignment and progress. What is recorded through it is kept here too."""

    def __init__(
        self,
        services: Services,
        assignment: pb.Assignment,
        recorder: Recorder,
        progress: pb.Progress,
        run_agent: Callable[[Services, pb.Assignment, Recorder], Awaitable[None]],
    ) -> None:
        super().__init__(recorder, assignment.agent_id)
        self.services, self.assignment, self.agent = services, assignment, assignment.agent
        self.transcript = list(progress.transcript)
        self.tool_uses = {use.id: use for use in progress.agent.tool_uses}
        self.kept_text = progress.kept_text  # its text at its last step
        self._text = bytearray(progress.agent.output.encode())
        self._status = progress.agent.status
        self._run_agent = run_agent

    @property
    def text(self) -> str:
        return self._text.decode()

    @property
    def text_before_reply(self) -> str:
        return self.kept_text and self.kept_text + "\n\n"

    @property
    def reply_text(self) -> str:
        """What has been written since the last step."""
        return self.text[len(self.text_before_reply) :]

    def append_text(self, text: str) -> None:
        self._text += text.encode()
        super().append_text(text)

    def reset_text(self, text: str) -> None:
        if text != self.text:
            self._text[:] = text.encode()
            super().reset_text(text)

    def step(self, message: pb.Message) -> None:
        self.transcript.append(message)
        self.kept_text = self.text
        super().step(message)

    def become(self, status: pb.AgentStatus.ValueType, info: pb.AgentInfo | None = None) -> None:
        if status != self._status:
            self._status = status
            self.status(status, info)

    async def employ(self, suffix: str, assignment: pb.Assignment) -> pb.AgentRun:
        """Has another agent work for this one, in the same run. Raises its error if it fails."""
        mine = self.assignment
        assignment.agent_id, assignment.info.parent_id = f"{self.agent_id}/{suffix}", self.agent_id
        assignment.conversation_id = mine.conversation_id
        assignment.allowed_providers.extend(mine.allowed_providers)
        assignment.metadata.update(mine.metadata)
        await self._run_agent(self.services, assignment, self.recorder)
        agent = (await self.recorder.progress(assignment.agent_id)).agent
        if agent.HasField("error"):
            raise from_detail(agent.error)
        return agent
