// Keeps a response from leaving until it has been stored, however the handler writes it.
import type { OutgoingHttpHeaders, ServerResponse } from "node:http";

export interface Written {
  status: number;
  headers: OutgoingHttpHeaders;
  /** Undefined if it is over the limit. */
  body: Buffer | undefined;
}

export interface Owner {
  /** The response leaves once this resolves. If it rejects, the connection is dropped. */
  settle(written: Written): Promise<void>;
  /** The handler destroyed the response. */
  abandon(): void;
}

type Method = (...parameters: unknown[]) => unknown;
type Name = "writeHead" | "flushHeaders" | "write" | "end" | "emit" | "destroy";

export class HeldResponse {
  private goneAt: number | undefined;
  private wroteAt: number | undefined;
  private head: Omit<Written, "body"> | undefined;
  private chunks: Buffer[] = [];
  private size = 0;
  private ended = false;
  private settling = false;
  private holding = true;
  private hiding = true;
  private readonly send: Record<"write" | "end", Method>;

  constructor(
    private readonly res: ServerResponse,
    private readonly limit: number,
    private readonly owner: Owner,
  ) {
    const writeHead = this.intercept("writeHead", (status, ...rest) => {
      this.keepHead(Number(status), rest.find((parameter) => parameter && typeof parameter === "object"));
      return writeHead(status, rest.find((parameter) => typeof parameter === "string"));
    });
    this.intercept("flushHeaders", () => this.add([]));
    this.send = {
      write: this.intercept("write", (...parameters) => this.write(parameters)),
      end: this.intercept("end", (...parameters) => this.end(parameters)),
    };
    const emit = this.intercept("emit", (event, ...rest) =>
      event === "close" && this.hiding ? this.hideDeparture() : emit(event, ...rest),
    );
    const destroy = this.intercept("destroy", (error) => {
      if (!this.settling) owner.abandon();
      return destroy(error);
    });
    if (res.closed) {
      res.removeAllListeners("close"); // they have run
      this.hideDeparture();
    }
  }

  /** Whether the client has gone, and the handler has been silent for longer than these many milliseconds. */
  isForsaken(inMidResponse: number, beforeResponse: number): boolean {
    // A pipelined response that is still queued gets no event.
    if (this.goneAt === undefined && this.res.req.socket.destroyed) this.hideDeparture();
    if (this.goneAt === undefined) return false;
    return Date.now() > (this.wroteAt ? Math.max(this.goneAt, this.wroteAt) + inMidResponse : this.goneAt + beforeResponse);
  }

  /** Lets the handler see that its client has gone, if it has. */
  revealDeparture(): void {
    if (!this.hiding) return;
    this.hiding = false;
    if (this.goneAt === undefined) return;
    Reflect.deleteProperty(this.res, "closed");
    this.res.destroyed = true;
    this.res.emit("close");
  }

  // Or a stream that is piped to the response would stop, and the retry would have nothing to replay.
  private hideDeparture(): boolean {
    this.goneAt = Date.now();
    this.res.destroyed = false;
    Object.defineProperty(this.res, "closed", { value: false, configurable: true });
    return true;
  }

  // Later middleware may wrap these in its turn, so they are never put back.
  private intercept(name: Name, replacement: Method): Method {
    const methods = this.res as unknown as Record<Name, Method>;
    const original = methods[name].bind(this.res);
    methods[name] = (...parameters) => (this.holding ? replacement : original)(...parameters);
    return original;
  }

  // Before earlier middleware adds its headers: if it compresses, that is not true of these bytes.
  private keepHead(status: number, given: unknown): void {
    if (Array.isArray(given)) {
      const list = (Array.isArray(given[0]) ? given.flat() : given) as string[];
      const names = list.filter((_, index) => index % 2 === 0);
      for (const name of names) this.res.removeHeader(name);
      names.forEach((name, index) => this.res.appendHeader(name, list[2 * index + 1] ?? ""));
    } else {
      for (const [name, value] of Object.entries(given ?? {})) this.res.setHeader(name, value as string);
    }
    this.head = { status, headers: this.res.getHeaders() };
  }

  private add([chunk, encoding]: unknown[]): void {
    if (chunk && typeof chunk !== "function") {
      const bytes = Buffer.from(chunk as string, typeof encoding === "string" ? (encoding as BufferEncoding) : undefined);
      this.chunks.push(bytes);
      this.size += bytes.length;
    }
    // This sends nothing yet. It fixes the head, so that a later error can't be mixed into this response.
    if (!this.res.headersSent) this.res.writeHead(this.res.statusCode);
    this.wroteAt = Date.now();
  }

  private write(parameters: unknown[]): boolean {
    if (this.ended) return false;
    this.add(parameters);
    const callback = parameters.find((parameter) => typeof parameter === "function");
    if (callback) process.nextTick(callback);
    if (this.size > this.limit) void this.settle();
    return !this.settling;
  }

  private end(parameters: unknown[]): ServerResponse {
    if (this.ended) return this.res;
    this.add(parameters);
    this.ended = true;
    Object.defineProperty(this.res, "writableEnded", { value: true, configurable: true });
    const callback = parameters.find((parameter) => typeof parameter === "function");
    if (callback) this.res.once("finish", callback as () => void);
    void this.settle();
    return this.res;
  }

  private async settle(): Promise<void> {
    if (this.settling) return;
    this.settling = true;
    const head = this.head ?? { status: this.res.statusCode, headers: {} };
    const body = this.size > this.limit ? undefined : Buffer.concat(this.chunks);
    try {
      await this.owner.settle({ ...head, body });
      this.holding = false;
      Reflect.deleteProperty(this.res, "writableEnded");
      const bytes = body ?? Buffer.concat(this.chunks);
      if (this.ended) this.send.end(bytes);
      else if (this.send.write(bytes)) this.res.emit("drain");
    } catch {
      this.holding = false;
      this.res.destroy();
    }
    this.chunks = [];
    this.revealDeparture();
  }
}
