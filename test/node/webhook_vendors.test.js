// The vendors' packages sign, and the manual's route receives.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import express from "express";
import { Webhook } from "standardwebhooks";
import { pool, rowsOf } from "./database.js";
import { fromAdyen, fromStripe, otherSecret, verify } from "./deliveries.js";
import { listen } from "./http.js";

const awkward = "marker: å\\ 💳";
const item = (fields) => ({
  pspReference: "PAY",
  merchantAccountCode: "Shop",
  merchantReference: awkward,
  amount: { value: 100, currency: "USD" },
  eventCode: "AUTHORISATION",
  success: "true",
  ...fields,
});

function fromStandard(secret) {
  const timestamp = Math.floor(Date.now() / 1000);
  const signature = new Webhook(secret).sign("msg_1", new Date(timestamp * 1000), awkward);
  const headers = { "webhook-id": "msg_1", "webhook-timestamp": `${timestamp}`, "webhook-signature": signature };
  return { headers, body: awkward };
}

for (const [scheme, secret, sign] of [
  ["stripe", "whsec_abcd", (key) => fromStripe(key, { id: "evt_1", note: awkward })],
  ["standard_webhooks", "whsec_AP8A/+8AAAD/", fromStandard],
  ["adyen", "00FF00aB", (key) => fromAdyen(key, item())],
]) {
  test(`${scheme}'s own signature verifies, until the content or the secret changes`, async () => {
    const delivery = sign(secret);
    assert.equal(await verify(scheme, secret, delivery), "ok");
    assert.match(await verify(scheme, otherSecret(secret), delivery), /does not match/);
    const body = delivery.body.replace("marker", "Marker");
    assert.match(await verify(scheme, secret, { ...delivery, body }), /does not match/);
  });
}

test("the manual's route serves Stripe and Adyen", async (t) => {
  const manual = readFileSync(new URL("../../docs/webhooks.md", import.meta.url), "utf8");
  const blocks = (language) => [...manual.matchAll(new RegExp("```" + language + "\n(.*?)```", "gs"))].map((m) => m[1]);
  for (const setUp of blocks("sql").slice(0, 2)) await pool.query(setUp);
  const secretOf = (endpoint) => manual.match(`idem_webhook_rotate\\('${endpoint}', '(.*?)'`)[1];

  const app = express();
  new Function("app", "express", "pool", blocks("js")[0])(app, express, pool);
  const port = await listen(t, app);
  async function post(endpoint, { headers, body }) {
    const request = { method: "POST", headers: { ...headers, "content-type": "application/json" }, body };
    return (await fetch(`http://127.0.0.1:${port}/webhooks/${endpoint}`, request)).status;
  }

  await pool.query(`SELECT idem_charge_create('shop', 'order-2', 100, 'USD');
                    SELECT idem_charge_transition('shop', 'order-2', 'authorized', acquirer_ref => 'pi_1')`);
  const object = { id: "pi_1", amount_received: 100, currency: "usd", description: awkward };
  const paid = { id: "evt_1", type: "payment_intent.succeeded", data: { object } };
  const large = { id: "evt_2", type: "invoice.created", lines: "x".repeat(300_000) };
  assert.equal(await post("stripe", fromStripe("whsec_wrong", paid)), 400);
  assert.equal(await post("stripe", {}), 400);
  for (const event of [paid, paid, large]) assert.equal(await post("stripe", fromStripe(secretOf("stripe"), event)), 200);

  const capture = item({ eventCode: "CAPTURE", originalReference: "PAY1", amount: { value: 900, currency: "EUR" } });
  assert.equal(await post("adyen", fromAdyen("00", capture)), 400);
  assert.equal(await post("adyen", fromAdyen(secretOf("adyen"), capture)), 200);
  assert.deepEqual(await rowsOf("SELECT state, captured::int FROM idempotency.charges ORDER BY charge_id"), [
    { state: "captured", captured: 900 },
    { state: "captured", captured: 100 },
  ]);
});
