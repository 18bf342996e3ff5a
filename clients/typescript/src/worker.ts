// Serves tools from the user's own process. A worker dials out, so it needs no open port.

import { create, isMessage, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { hostname } from "node:os";
import { PassThrough } from "node:stream";
import type { Client } from "./client.js";
import { LimitError } from "./errors.js";
import * as pb from "./pb.js";
import { Backoff } from "./retry.js";

/** A function that agents may call. */
export interface Tool<Arguments = any> {
  name: string;
  /** Tells the model when to call it. */
  description: string;
  /** The JSON Schema of its arguments. The server checks each call against it. */
  parameters?: object;
  /** Whether a call may be repeated with the same `context.idempotencyKey`. */
  idempotent?: boolean;
  /** Set when each call needs approval. */
  approver?: pb.Approver;
  timeoutSeconds?: number;
  /** Returns a text, any JSON value or a `pb.ToolResult`. `signal` tells that nobody waits any more. */
  run(args: Arguments, context: pb.ToolContext, signal: AbortSignal): unknown;
}

type Outgoing = MessageInitShape<typeof pb.ConnectRequestSchema>["kind"];

// The tool host waits only a few seconds for a worker that it has lost.
const LONGEST_PAUSE_MS = 1_000;

/** Offers tools to the agents of its key's tenant, and reconnects by itself. It needs a gRPC client. */
export class Worker {
  readonly #tools: Map<string, Tool>;
  readonly #hello: pb.WorkerHello;
  readonly #closing = new AbortController();
  #serving?: Promise<void>;

  constructor(
    private readonly client: Client,
    tools: Tool[],
    name = `${hostname()}-${process.pid}`,
  ) {
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    this.#hello = create(pb.WorkerHelloSchema, { name, tools: tools.map(definition) });
  }

  /** Serves until `close`. Rejects only if the server refuses the worker, as for a wrong key. */
  serve(onReady = () => {}): Promise<void> {
    return (this.#serving ??= this.#serve(onReady));
  }

  /** Serves in the background, and resolves once the tools can be called. */
  async start(): Promise<this> {
    await new Promise<void>((resolve, reject) => {
      let refused: (error: unknown) => void = reject;
      const onReady = () => {
        refused = (error) => process.emitWarning(`The tool worker has stopped: ${error}`);
        resolve();
      };
      this.serve(onReady).then(resolve, (error) => refused(error));
    });
    return this;
  }

  /** Takes no new calls, and waits for those under way. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#serving;
  }

  async #serve(onReady: () => void): Promise<void> {
    const backoff = new Backoff(this.#closing.signal, LONGEST_PAUSE_MS);
    let warned = false;
    while (!this.#closing.signal.aborted) {
      let accepted = false;
      try {
        await this.#serveStream(() => {
          [accepted, warned] = [true, false];
          backoff.succeeded();
          onReady();
        });
      } catch (error) {
        if (this.#closing.signal.aborted) return;
        // A limit is the tenant's rate, which passes.
        if (!accepted && !(error instanceof LimitError)) backoff.check(error, Infinity);
        if (!warned) process.emitWarning(`The tool worker is not connected, and keeps trying: ${error}`);
        warned = true;
      }
      await backoff.pause();
    }
  }

  async #serveStream(onReady: () => void): Promise<void> {
    const stream = new AbortController();
    const calls = new Map<string, AbortController>();
    const outbox = new PassThrough({ objectMode: true });
    const send = (kind: Outgoing) => void (outbox.writable && outbox.write({ kind }));
    let leave = () => stream.abort();
    this.#closing.signal.addEventListener("abort", () => leave(), { signal: stream.signal });
    send({ case: "hello", value: this.#hello });
    try {
      for await (const { kind } of this.client.toolhost.connect(outbox, { signal: stream.signal })) {
        if (kind.case === "ready") {
          leave = () => send({ case: "drain", value: true });
          onReady();
        } else if (kind.case === "cancelId") {
          calls.get(kind.value)?.abort();
        } else if (kind.case === "call") {
          const { id } = kind.value;
          const call = new AbortController();
          calls.set(id, call);
          void this.#run(kind.value, call.signal).then((result) => {
            calls.delete(id);
            send({ case: "result", value: { id, result } });
          });
        }
      }
    } finally {
      outbox.end();
      stream.abort();
      calls.forEach((call) => call.abort());
    }
  }

  async #run({ request, maxResultBytes }: pb.WorkerCall, signal: AbortSignal): Promise<pb.ToolResult> {
    const { name, argumentsJson, context } = request!;
    try {
      const result = resultOf(await this.#tools.get(name)!.run(JSON.parse(argumentsJson), context!, signal));
      if (toBinary(pb.ToolResultSchema, result).length <= maxResultBytes) return result;
      const message = `Tool ${name} ran, but its result is over ${maxResultBytes} bytes. Ask for less.`;
      return failure(name, pb.ErrorReason.LIMIT, message);
    } catch (error) {
      return failure(name, pb.ErrorReason.TOOL_EXECUTION, `Tool ${name} failed: ${error}`);
    }
  }
}

function definition({ parameters, run: _, ...fields }: Tool): pb.Tool {
  const parametersJson = JSON.stringify(parameters ?? { type: "object", properties: {} });
  return create(pb.ToolSchema, { ...fields, parametersJson });
}

function resultOf(value: unknown): pb.ToolResult {
  if (isMessage(value, pb.ToolResultSchema)) return value;
  const content = typeof value === "string" ? { message: value } : { dataJson: JSON.stringify(value) };
  return create(pb.ToolResultSchema, { success: true, ...content });
}

function failure(tool: string, reason: pb.ErrorReason, message: string): pb.ToolResult {
  return create(pb.ToolResultSchema, { message, error: { reason, message, tool } });
}
