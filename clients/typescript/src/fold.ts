// Folds a run's events into the run, by the rules that `Event` documents.

import { clone, create } from "@bufbuild/protobuf";
import * as pb from "./pb.js";

const AGENT_ENDED = [pb.AgentStatus.DONE, pb.AgentStatus.ERROR, pb.AgentStatus.CANCELLED];
const RUN_ENDED = [pb.RunStatus.DONE, pb.RunStatus.FAILED, pb.RunStatus.CANCELLED];

/** A run, as far as the events given to `add` tell. */
export class Fold {
  /** The run so far. Later events change it in place. */
  readonly run = create(pb.RunSchema);
  #agents = new Map<string, pb.AgentRun>();
  /** By agent and id, the index in `toolUses`. */
  #uses = new Map<string, number>();
  #answering?: pb.AgentRun;

  /** The id of the agent whose text is the run's output, once one is announced. */
  get answering(): string | undefined {
    return this.#answering?.id;
  }

  /** One agent so far, if it has appeared. */
  agent(id: string): pb.AgentRun | undefined {
    return this.#agents.get(id);
  }

  /** Folds in the next event. */
  add(event: pb.Event): void {
    const { run } = this;
    const { kind } = event;
    switch (kind.case) {
      case "textDelta":
        this.#agent(event).output += kind.value.text;
        break;
      case "textReset":
        this.#agent(event).output = kind.value.text;
        break;
      case "agentStatus":
        this.#changeAgent(event, kind.value);
        break;
      case "approvalRequest":
      case "toolCall":
      case "toolResult": {
        const uses = this.#agent(event).toolUses;
        const key = `${event.agentId}\n${kind.value.id}`;
        const at = this.#uses.get(key) ?? uses.length;
        this.#uses.set(key, at);
        uses[at] = kind.value;
        break;
      }
      case "modelCall":
        Object.assign(this.#agent(event), { provider: kind.value.provider, model: kind.value.model });
        break;
      case "failover":
        this.#agent(event).failovers.push(kind.value);
        break;
      case "usage":
        addUsage(this.#agent(event), kind.value.usage);
        addUsage(run, kind.value.usage);
        break;
      case "started":
        if (kind.value.run) Object.assign(run, clone(pb.RunSchema, kind.value.run));
        break;
      case "phase":
        run.phase = kind.value.phase;
        run.status = kind.value.status;
        if (kind.value.error) run.error = kind.value.error;
        if (RUN_ENDED.includes(run.status)) run.finishTime = event.time;
        break;
      case "plan":
        run.plan = kind.value;
        break;
      case "notice":
        run.notices.push(kind.value);
        break;
      case "citations":
        run.sources = kind.value.sources;
        break;
    }
    if (this.#answering) run.output = this.#answering.output;
  }

  #agent({ agentId: id }: pb.Event): pb.AgentRun {
    let agent = this.#agents.get(id);
    if (!agent) {
      agent = create(pb.AgentRunSchema, { id });
      this.#agents.set(id, agent);
      this.run.agents.push(agent);
    }
    return agent;
  }

  #changeAgent(event: pb.Event, { status, info, error }: pb.AgentStatusChange): void {
    const agent = this.#agent(event);
    agent.status = status;
    if (info) agent.info = info;
    if (info?.answers) this.#answering = agent;
    if (error) agent.error = error;
    if (status === pb.AgentStatus.THINKING) agent.startTime ??= event.time;
    if (AGENT_ENDED.includes(status)) agent.finishTime = event.time;
  }
}

function addUsage(owner: { usage?: pb.Usage }, more?: pb.Usage): void {
  for (const { localName } of pb.UsageSchema.fields) {
    const value = more?.[localName as keyof pb.Usage];
    if (!value) continue;
    const total: Record<string, unknown> = (owner.usage ??= create(pb.UsageSchema));
    total[localName] = typeof value === "bigint" ? (total[localName] as bigint) + value : value;
  }
}
