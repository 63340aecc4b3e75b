// A key that this request owns, from its claim to its completion or release.
import type { Response } from "express";
import { setTimeout as sleep } from "node:timers/promises";
import { HeldResponse, type Owner, type Written } from "./held-response.js";
import { problems } from "./problem.js";
import { codeOf, type Claim, type Settings } from "./settings.js";

// A handler whose client has gone may never answer, as res.sendFile doesn't.
const mostLeasesWithoutClient = 10;
const completionPauses = [50, 250, 1000];

/** What a handler finds in `res.locals.idempotency`. */
export interface IdempotencyKey {
  readonly scope: string;
  readonly key: string;
  /** Above 1 after a takeover. */
  readonly attempt: number;
  /** The same for every attempt: send it to a gateway as that gateway's key. */
  readonly downstreamKey: string;
  /** What an earlier attempt saved, or null. */
  readonly checkpoint: unknown;
  /** Records progress. It throws if another request has taken the key over. */
  save(checkpoint: unknown): Promise<void>;
  /** The response is not stored. A first attempt frees the key; after a later one, the retry goes to `recover`. */
  nothingHappened(): void;
}

export class OwnedKey implements IdempotencyKey, Owner {
  readonly attempt: number;
  readonly downstreamKey: string;
  readonly checkpoint: unknown;

  readonly #token: string;
  readonly #settings: Settings;
  readonly #response: HeldResponse;
  #heartbeat: NodeJS.Timeout | undefined;
  #instead: "free" | "release" | undefined;

  constructor(
    readonly scope: string,
    readonly key: string,
    claim: Claim,
    res: Response,
    settings: Settings,
  ) {
    ({ attempt: this.attempt, downstream_key: this.downstreamKey, checkpoint: this.checkpoint } = claim);
    this.#token = claim.token;
    this.#settings = settings;
    this.#response = new HeldResponse(res, settings.maxResponseBytes, this);
    this.#heartbeat = setInterval(() => this.#beat(), (settings.leaseSeconds * 1000) / 3).unref();
  }

  async save(checkpoint: unknown): Promise<void> {
    await this.#call("checkpoint", JSON.stringify(checkpoint));
  }

  nothingHappened(): void {
    this.#instead = this.attempt === 1 ? "free" : "release";
  }

  /** Whatever status the error gets, it says nothing of the earlier attempt. */
  recoveryFailed(): void {
    this.#instead = "release";
  }

  async settle(written: Written): Promise<void> {
    // Nobody knows how far a failed handler got. If there is a way to find out, the retry should take it.
    const unknown = written.status >= 500 && this.#settings.recover !== undefined;
    try {
      if (this.#instead || unknown) await this.#release(this.#instead === "free");
      else await this.#complete(written);
    } catch (error) {
      this.#settings.onError(error);
      throw error;
    } finally {
      this.#stopHeartbeat();
    }
  }

  abandon(): void {
    this.#release(false).catch(this.#settings.onError);
    this.#response.revealDeparture();
  }

  #beat(): void {
    const lease = this.#settings.leaseSeconds * 1000;
    // A throw in the middle of a response shows only as a closed connection, and silence.
    if (this.#response.isForsaken(lease, mostLeasesWithoutClient * lease)) return this.abandon();
    this.#call("extend", this.#settings.leaseSeconds).catch((error: unknown) => {
      if (this.#heartbeat) this.#settings.onError(error);
      if (codeOf(error) === "ID001") this.#stopHeartbeat();
    });
  }

  #stopHeartbeat(): void {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
  }

  #release(nothingHappened: boolean): Promise<unknown> {
    this.#stopHeartbeat();
    return this.#call("release", nothingHappened);
  }

  async #complete({ status, headers, body }: Written): Promise<unknown> {
    if (body) {
      const kept = Object.entries(headers).filter(([name]) => this.#settings.replayedHeaders.has(name));
      try {
        return await this.#store(body, status, Object.fromEntries(kept));
      } catch (error) {
        if (codeOf(error) !== "54000") throw error;
      }
    }
    const problem = problems.notStored(status);
    const type = { "content-type": "application/problem+json" };
    return this.#store(problem.body(this.#settings.documentation), problem.status, type);
  }

  // The work is done, so a lost connection is worth riding out. Repeating a completion is harmless.
  async #store(body: Buffer, status: number, headers: object): Promise<unknown> {
    for (let tries = 0; ; tries++) {
      try {
        return await this.#call("complete", body, status, JSON.stringify(headers));
      } catch (error) {
        if (tries === completionPauses.length || /^(ID|54)/.test(codeOf(error))) throw error;
        await sleep(completionPauses[tries]);
      }
    }
  }

  #call(name: "checkpoint" | "extend" | "release" | "complete", ...values: unknown[]): Promise<unknown> {
    return this.#settings.run(name, [this.scope, this.key, this.#token, ...values]);
  }
}
