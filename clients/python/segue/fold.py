"""Folds a run's events into the run. The server stores what this gives."""

from collections import defaultdict

from segue import pb

AGENT_ENDED = frozenset({pb.AGENT_STATUS_DONE, pb.AGENT_STATUS_ERROR, pb.AGENT_STATUS_CANCELLED})
RUN_ENDED = frozenset({pb.RUN_STATUS_DONE, pb.RUN_STATUS_FAILED, pb.RUN_STATUS_CANCELLED})


def add_usage(total: pb.Usage, more: pb.Usage) -> None:
    """Adds `more` to `total`."""
    for field, value in more.ListFields():
        setattr(total, field.name, value is True or getattr(total, field.name) + value)


class Fold:
    """A run, as far as the events given to `add` tell."""

    def __init__(self) -> None:
        self.header = pb.Run()  # the run, but its texts may lag behind
        self.answering = ""  # the id of the agent whose text is the run's output
        self._agents: dict[str, pb.AgentRun] = {}
        self._uses: dict[tuple[str, str], pb.ToolUse] = {}
        # Deltas wait here, since adding each to its field would copy the whole text each time.
        self._deltas: defaultdict[str, bytearray] = defaultdict(bytearray)

    @property
    def run(self) -> pb.Run:
        """The run so far. Later events change it in place."""
        for agent_id in list(self._deltas):
            self.agent(agent_id)
        if answer := self.agent(self.answering):
            self.header.output = answer.output
        return self.header

    def agent(self, agent_id: str) -> pb.AgentRun | None:
        """One agent so far, if it has appeared."""
        agent = self._agents.get(agent_id)
        if agent is not None and agent_id in self._deltas:
            agent.output += self._deltas.pop(agent_id).decode()
        return agent

    def add(self, event: pb.Event) -> None:
        """Folds in the next event."""
        run = self.header
        match kind := event.WhichOneof("kind"):
            case "text_delta":
                self._deltas[event.agent_id] += event.text_delta.text.encode()
            case "text_reset":
                self._deltas.pop(event.agent_id, None)
                self._agent(event).output = event.text_reset.text
            case "agent_status":
                self._change_agent(event)
            case "approval_request" | "tool_call" | "tool_result":
                use = getattr(event, kind)
                if (key := (event.agent_id, use.id)) not in self._uses:
                    self._uses[key] = self._agent(event).tool_uses.add()
                self._uses[key].CopyFrom(use)
            case "model_call":
                agent = self._agent(event)
                agent.provider, agent.model = event.model_call.provider, event.model_call.model
            case "failover":
                self._agent(event).failovers.append(event.failover)
            case "usage":
                add_usage(self._agent(event).usage, event.usage.usage)
                add_usage(run.usage, event.usage.usage)
            case "started":
                run.CopyFrom(event.started.run)
            case "phase":
                run.phase, run.status = event.phase.phase, event.phase.status
                if event.phase.HasField("error"):
                    run.error.CopyFrom(event.phase.error)
                if run.status in RUN_ENDED:
                    run.finish_time.CopyFrom(event.time)
            case "plan":
                run.plan.CopyFrom(event.plan)
            case "notice":
                run.notices.append(event.notice)
            case "citations":
                del run.sources[:]
                run.sources.extend(event.citations.sources)

    def _agent(self, event: pb.Event) -> pb.AgentRun:
        if event.agent_id not in self._agents:
            self._agents[event.agent_id] = self.header.agents.add(id=event.agent_id)
        return self._agents[event.agent_id]

    def _change_agent(self, event: pb.Event) -> None:
        agent, change = self._agent(event), event.agent_status
        agent.status = change.status
        if change.HasField("info"):
            agent.info.CopyFrom(change.info)
            if change.info.answers:
                self.answering = agent.id
        if change.HasField("error"):
            agent.error.CopyFrom(change.error)
        if change.status == pb.AGENT_STATUS_THINKING and not agent.HasField("start_time"):
            agent.start_time.CopyFrom(event.time)
        if change.status in AGENT_ENDED:
            agent.finish_time.CopyFrom(event.time)
