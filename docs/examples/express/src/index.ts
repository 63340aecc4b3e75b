// The Idempotency-Key header for Express. The database decides; this turns its outcomes into HTTP.
import type { NextFunction, Request, RequestHandler, Response } from "express";
import { OwnedKey, type IdempotencyKey } from "./owned-key.js";
import { Problem, problems } from "./problem.js";
import { keyOf, traceOf } from "./request.js";
import { codeOf, settingsFrom, type Claim, type Options, type Settings } from "./settings.js";

export type { IdempotencyKey, Options };

/** Mount it after authentication and the body parser. */
export function idempotency(options: Options): RequestHandler {
  const settings = settingsFrom(options);
  return (req, res, next) => {
    if ((req.method !== "POST" && req.method !== "PATCH") || res.locals.idempotency) return next();
    guard(req, res, next, settings).catch((error: unknown) => {
      if (!(error instanceof Problem)) return next(error);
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
  const scope = await settings.scope(req);
  // A template such as `${req.user?.id}` would put every stranger in one scope.
  if (!scope || typeof scope === "object" || scope === "undefined" || scope === "null") {
    throw new Error("idempotency: scope gave no user's id. Authenticate the request first.");
  }

  const claim = await claimKey(req, scope, key, settings);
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
  res.locals.idempotency = new OwnedKey(scope, key, claim, res, settings);
  if (claim.outcome === "claimed") next();
  else await settings.recover?.(req, res, next);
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
