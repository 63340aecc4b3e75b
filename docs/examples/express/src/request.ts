// What the database is told about a request.
import { createHash } from "node:crypto";
import type { Request } from "express";
import { problems } from "./problem.js";

// The draft's form is a Structured Field string, whose parameters mean nothing. Stripe's clients send it bare.
const quotedKey = /^"((?:[ !#-[\]-~]|\\["\\]){1,255})"(?:;.*)?$/;
const bareKey = /^(?!")[ -~]{1,255}$/;
const traceparent = /^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/;

export function keyOf(req: Request): string | undefined {
  const value = req.get("idempotency-key");
  if (value === undefined) return undefined;
  // Node joins repeated headers with a comma.
  if (value.includes(",") && req.headersDistinct["idempotency-key"]?.length !== 1) throw problems.invalidKey();
  const key = bareKey.test(value) ? value : quotedKey.exec(value)?.[1]?.replace(/\\(.)/g, "$1");
  if (key === undefined) throw problems.invalidKey();
  return key;
}

export function traceOf(req: Request): string | undefined {
  return traceparent.exec(req.get("traceparent") ?? "")?.[0];
}

/** A body that is left out of the comparison would let one request get another's response. */
export function parsedBody(req: Request): unknown {
  const hasBody = req.get("transfer-encoding") !== undefined || Number(req.get("content-length")) > 0;
  if (!hasBody) return null;
  if (req.body instanceof Uint8Array) return createHash("sha256").update(req.body).digest("base64");
  // A multipart parser keeps the files elsewhere.
  if (!req.readableEnded || req.body === undefined || req.is("multipart")) throw problems.unreadBody();
  return req.body;
}
