// Taking a payment. Every step is safe to repeat, even at the same time, so a request that takes a key over just starts again.
import { setTimeout as sleep } from "node:timers/promises";
import type { RequestHandler } from "express";
import pg from "pg";
import * as acquirer from "./acquirer.js";

export const pool = new pg.Pool();
pool.on("error", (error) => console.error("an idle connection failed:", error.message));

const kettle = { amount: 4999, currency: "USD" };

interface Step {
  action: "send" | "resend" | "inquire" | "wait" | "done" | "review";
  attempt: number;
  provider_key: string;
  send_by: Date;
  retry_at: Date;
  metadata: { card: string; shopper: string };
}

async function row<Row>(text: string, ...values: unknown[]): Promise<Row> {
  return (await pool.query(text, values)).rows[0] as Row;
}

async function call(step: Step): Promise<acquirer.Answer> {
  if (step.action === "inquire") return acquirer.find(step.provider_key);
  if (new Date() >= step.send_by) return { result: "not_sent" };
  return acquirer.send(step.provider_key, step.metadata.card, step.metadata.shopper);
}

/** Makes the calls that the database asks for, until it says to wait or stop. */
async function drive(charge: string, ref: string): Promise<Step> {
  for (;;) {
    const step = await row<Step>("SELECT * FROM idem_attempt_begin('shop', $1, $2)", charge, ref);
    if (step.action === "wait" || step.action === "done" || step.action === "review") return step;
    const answer = await call(step).catch((): acquirer.Answer => ({ result: "unknown" }));
    await row("SELECT * FROM idem_attempt_finish('shop', $1, $2, $3, $4, $5)", charge, ref, step.attempt, answer.result, answer.reference);
  }
}

/** Finishes the payments whose requests died. */
export async function poll(): Promise<void> {
  const due = await pool.query<{ charge_id: string; ref: string }>("SELECT * FROM idem_attempts_due()");
  await Promise.all(due.rows.map((work) => drive(work.charge_id, work.ref)));
}

export const purchase: RequestHandler = async (req, res) => {
  const key = res.locals.idempotency;
  const card: unknown = req.body?.card;
  if (typeof card !== "string" || !acquirer.cards.includes(card)) {
    key.nothingHappened();
    return void res.status(400).json({ detail: `card must be one of ${acquirer.cards.join(", ")}` });
  }

  // Named after the purchase, so that even a tab that wakes after its key has expired pays once.
  const { charge } = await row<{ charge: string }>("SELECT 'order-' || left(idem_key($1, $2), 20) AS charge", key.scope, key.key);
  await row(
    "SELECT * FROM idem_charge_create('shop', $1, $2, $3, auto_capture => true, downstream_key => $4, metadata => $5)",
    charge, kettle.amount, kettle.currency, key.downstreamKey, { card, shopper: key.scope },
  );
  const command = await row<{ outcome: string; reason: string }>("SELECT * FROM idem_charge_transition('shop', $1, 'authorize', 'pay')", charge);
  if (command.outcome === "rejected") return void res.status(503).json({ detail: command.reason });

  for (let step = await drive(charge, "pay"); step.action === "wait"; step = await drive(charge, "pay")) {
    await sleep(Math.min(1000, Math.max(0, step.retry_at.getTime() - Date.now())));
  }
  const { state } = await row<{ state: string }>("SELECT state FROM idem_charge_lookup('shop', $1)", charge);
  res.status(state === "captured" ? 201 : state === "declined" ? 402 : 202).json({ charge, state });
};
