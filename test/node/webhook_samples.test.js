// Public vectors and events, from the folder that IDEM_SAMPLES names: webhook_vectors.json, and events/*.json.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { rowsOf } from "./database.js";
import { fromAdyen, fromStripe, otherSecret, verify } from "./deliveries.js";

const folder = process.env.IDEM_SAMPLES;
const skip = !folder && "IDEM_SAMPLES is not set";
const read = (path) => JSON.parse(readFileSync(`${folder}/${path}`, "utf8"));

const meanings = {
  adyen_AUTHORISATION: "authorized 1000 EUR",
  adyen_CANCELLATION: "voided 1000 EUR",
  adyen_CANCEL_OR_REFUND: "voided 1000 EUR",
  adyen_CAPTURE: "captured 1000 EUR",
  adyen_CAPTURE_FAILED: "capture_failed 1000 EUR",
  adyen_CAPTURE_success_false: "capture_failed 23623 USD",
  adyen_CHARGEBACK: "disputed 1000 EUR",
  adyen_EXPIRE: "hold_expired 1000 EUR",
  adyen_REFUND: "refund_failed 1000 EUR", // its success is "false"
  adyen_REFUND_FAILED: "refund_failed 1000 EUR",
  "stripe_charge.dispute.created": "", // an inquiry, which moves no money
  "stripe_charge.refund.updated": "refunded 100 usd",
  "stripe_charge.refunded": "refunded 100 usd",
  "stripe_payment_intent.amount_capturable_updated": "authorized 2000 usd",
  "stripe_payment_intent.canceled": "voided usd",
  "stripe_payment_intent.payment_failed": "declined usd",
  "stripe_payment_intent.succeeded": "authorized 2000 usd, captured 2000 usd",
};

test("every vector verifies, until its content or its secret changes", { skip }, async () => {
  const vectors = read("webhook_vectors.json");
  assert.ok(vectors.length > 0);
  for (const { scheme, secret, ...delivery } of vectors) {
    const body = scheme === "adyen" ? delivery.body.replace('"value": ', '"value": 1') : `${delivery.body} `;
    assert.equal(await verify(scheme, secret, delivery), "ok", scheme);
    assert.match(await verify(scheme, otherSecret(secret), delivery), /does not match/, scheme);
    assert.match(await verify(scheme, secret, { ...delivery, body }), /does not match/, scheme);
  }
});

// There are no charges, so the facts wait where they can be read. Each event has an endpoint of its own.
test("every event maps to its facts", { skip }, async () => {
  const secret = "abcd";
  const found = {};
  for (const file of readdirSync(`${folder}/events`)) {
    const name = file.replace(/\.json$/, "");
    const [scheme] = name.split("_");
    const event = read(`events/${file}`);
    const { headers, body } =
      scheme === "stripe" ? fromStripe(secret, event) : fromAdyen(secret, event.notificationItems[0].NotificationRequestItem);
    await rowsOf("INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ($1, $2)", name, scheme);
    await rowsOf("SELECT idem_webhook_rotate($1, $2)", name, secret);
    const [{ outcome }] = await rowsOf("SELECT outcome FROM idem_webhook_receive($1, $2, $3)", name, headers, body);
    assert.equal(outcome, meanings[name] ? "deferred" : "unhandled", name);
    const facts = await rowsOf(
      "SELECT concat_ws(' ', fact, amount, currency) AS text FROM idempotency.waiting_facts WHERE endpoint = $1 ORDER BY id",
      name,
    );
    found[name] = facts.map((fact) => fact.text).join(", ");
  }
  assert.deepEqual(found, meanings);
  assert.deepEqual(await rowsOf("TABLE idempotency.unmatched_events"), []);
});
