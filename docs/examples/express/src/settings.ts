// The middleware's options, and the statements that it runs.
import type { Request, RequestHandler } from "express";
import { parsedBody } from "./request.js";

type Scope = string | number | bigint | undefined;

export interface Options {
  /** A node-postgres pool, whose role has the `app` level. */
  pool: { query(statement: { name?: string; text: string; values: unknown[] }): Promise<{ rows: unknown[] }> };
  /** The authenticated user or account. Without one the request fails, so that users never share keys. */
  scope(req: Request): Scope | Promise<Scope>;
  /** False lets a request without a key through, unguarded. */
  required?: boolean;
  /** Runs when an earlier attempt was cut off or failed. It answers, or calls `next()` to run the handler again. */
  recover?: RequestHandler;
  ttlSeconds?: number;
  leaseSeconds?: number;
  waitSeconds?: number;
  maxResponseBytes?: number;
  /** More response headers to replay. */
  headers?: string[];
  /** What to compare in place of `req.body`, such as the fields and the hashes of uploaded files. */
  body?(req: Request): unknown;
  /** The address of your page about keys, for the `type` of each problem. */
  documentation?: string;
  /** Named statements are faster, but PgBouncer before 1.21 can't pool them. */
  prepare?: boolean;
  /** Told of errors that come too late for `next`. */
  onError?(error: unknown): void;
}

export interface Claim {
  outcome: "claimed" | "taken_over" | "replay" | "in_progress" | "mismatch";
  token: string;
  attempt: number;
  downstream_key: string;
  status: number;
  response: string | null;
  response_bytes: Buffer | null;
  headers: Record<string, string | string[]> | null;
  checkpoint: unknown;
  retry_after: number;
}

const statements = {
  claim: "SELECT * FROM idem_claim($1, $2, $3::text, $4, $5, $6, $7)",
  checkpoint: "SELECT idem_checkpoint($1, $2, $3, $4)",
  extend: "SELECT idem_extend($1, $2, $3, $4)",
  release: "SELECT idem_release($1, $2, $3, $4)",
  complete: "SELECT idem_complete($1, $2, $3, $4::bytea, $5, $6)",
};

// Those that describe the result, and not the session or the connection.
const safeHeaders = [
  "cache-control", "content-disposition", "content-encoding", "content-language", "content-location",
  "content-type", "etag", "last-modified", "link", "location", "vary",
];

const log = (error: unknown): void => console.error("idempotency:", error);

export function settingsFrom(options: Options) {
  if (typeof options.pool?.query !== "function") throw new TypeError("idempotency needs a pool");
  if (typeof options.scope !== "function") throw new TypeError("idempotency needs a scope, such as req => req.user.id");
  const leaseSeconds = options.leaseSeconds ?? 60;
  if (!(leaseSeconds > 0 && leaseSeconds <= 86_400)) throw new RangeError("leaseSeconds must be above 0, and a day at most");
  const replayedHeaders = new Set([...safeHeaders, ...(options.headers ?? []).map((name) => name.toLowerCase())]);
  if (replayedHeaders.has("set-cookie")) throw new RangeError("Set-Cookie can't be replayed");
  return {
    ...options,
    leaseSeconds,
    replayedHeaders,
    required: options.required ?? true,
    maxResponseBytes: options.maxResponseBytes ?? 16 * 1024 * 1024,
    body: options.body ?? parsedBody,
    // Nobody awaits this, so a failure in it would end the process.
    onError: (error: unknown) => void Promise.resolve(error).then(options.onError ?? log).catch(log),
    run: (name: keyof typeof statements, values: unknown[]) =>
      options.pool.query({ name: options.prepare ? `idem_${name}` : undefined, text: statements[name], values }),
  };
}

export type Settings = ReturnType<typeof settingsFrom>;

/** The SQLSTATE of a database's error. */
export const codeOf = (error: unknown): string => String((error as { code?: unknown } | undefined)?.code);
