// The Idempotency-Key header for Express. The database decides; this turns its outcomes into HTTP.
import type { NextFunction, Request, Response } from "express";
import { OwnedKey, type IdempotencyKey } from "./owned-key.js";
import { Problem, problems } from "./problem.js";
import { keyOf, traceOf } from "./request.js";
import { codeOf, settingsFrom, type Claim, type Options, type Settings } from "./settings.js";

export type { IdempotencyKey, Options };

declare global {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- how Express's types are extended
  namespace Express {
    interface Locals {
      idempotency: IdempotencyKey;
    }
  }
}

/** Generic, so that a route keeps the types of its parameters. */
export type Middleware = <Params>(req: Request<Params>, res: Response, next: NextFunction) => void;

/** Mount it after authentication and the body parser. */
export function idempotency(options: Options): Middleware {
  const settings = settingsFrom(options);
  return (req, res, next) => {
    if ((req.method !== "POST" && req.method !== "PATCH") || res.locals.idempotency) return next();
    guard(req as Request, res, next, settings).catch((error: unknown) => {
      if (!(error instanceof Problem) || res.headersSent) return next(error);
      res.status(error.status).setHeader("Content-Type", "application/problem+json");
      res.end(error.body(settings.documentation));
    });
  };
}

async function guard(req: Request, res: Response, next: NextFunction, settings: Settings): Promise<void> {
  const key = keyOf(req);
  if (key === undefined) {
    if (settings.required) throw problems.missingKey();
    return next();
  }
  const scope = String((await settings.scope(req)) ?? "");
  // A template such as `user:${req.user?.id}` would put every stranger in one scope.
  if (/^(|null|NaN|false)$|\bundefined\b|\[object /.test(scope)) {
    throw new Error("idempotency: scope gave no user's id. Authenticate the request first.");
  }

  const claim = await claimKey(req, scope, key, settings);
  // Earlier middleware, such as a timeout, has answered meanwhile.
  if (res.headersSent) {
    if (claim.token) await settings.run("release", [scope, key, claim.token, claim.outcome === "claimed"]);
    return;
  }
  switch (claim.outcome) {
    case "replay":
      return replay(res, claim);
    case "mismatch":
      throw problems.mismatch();
    case "in_progress":
      res.setHeader("Retry-After", claim.retry_after);
      throw problems.inProgress();
    case "taken_over":
      if (settings.recover) break;
      // Released, it stays in idempotency.stuck_keys for a person to look into.
      await settings.run("release", [scope, key, claim.token, false]);
      throw problems.outcomeUnknown();
  }
  const owned = new OwnedKey(scope, key, claim, res, settings);
  res.locals.idempotency = owned;
  if (claim.outcome === "claimed") return next();
  const proceed = (error?: unknown): void => {
    if (error) owned.recoveryFailed();
    next(error);
  };
  try {
    await settings.recover?.(req, res, proceed);
  } catch (error) {
    proceed(error ?? new Error("idempotency: recover failed"));
  }
}

async function claimKey(req: Request, scope: string, key: string, settings: Settings): Promise<Claim> {
  const request = JSON.stringify([req.method, req.originalUrl, await settings.body(req)]);
  const { ttlSeconds, leaseSeconds, waitSeconds } = settings;
  try {
    const { rows } = await settings.run("claim", [scope, key, request, ttlSeconds, leaseSeconds, waitSeconds, traceOf(req)]);
    return rows[0] as Claim;
  } catch (error) {
    throw codeOf(error) === "54000" ? problems.tooLarge((error as Error).message) : error;
  }
}

function replay(res: Response, claim: Claim): void {
  for (const [name, value] of Object.entries(claim.headers ?? {})) res.setHeader(name, value);
  res.status(claim.status).setHeader("Idempotent-Replayed", "true");
  res.end(claim.response_bytes ?? claim.response);
}
