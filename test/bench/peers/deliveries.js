// Prints how many Stripe deliveries a second 16 callers handle. Each captures a payment. Usage: deliveries.js FLOW
import assert from "node:assert";
import { randomUUID } from "node:crypto";
import pg from "pg";
import Stripe from "stripe";

const callers = 16;
const count = 2000;
const secret = "whsec_bench";
const pool = new pg.Pool({ max: callers });
const intents = Array.from({ length: 2 * count }, () => `pi_${randomUUID()}`);
const run = (client, name, text, ...values) => client.query({ name, text, values });

function deliveryFor(id) {
  const object = { id, amount_received: 100, currency: "usd", capture_method: "manual", description: "x".repeat(1500) };
  const payload = JSON.stringify({ id: `evt_${id}`, object: "event", type: "payment_intent.succeeded", data: { object } });
  const headers = { "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload, secret }) };
  return { headers, body: Buffer.from(payload) };
}

async function ours() {
  await pool.query(`INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('stripe', 'stripe') ON CONFLICT DO NOTHING;
                    SELECT idem_webhook_rotate('stripe', '${secret}')`);
  for (const call of ["create('shop', id, 100, 'USD')", "transition('shop', id, 'authorized', acquirer_ref => id)"]) {
    await pool.query(`SELECT count(*) FROM unnest($1::text[]) id, idem_charge_${call}`, [intents]);
  }
  return async ({ headers, body }) => {
    const { rows } = await run(pool, "receive", "SELECT * FROM idem_webhook_receive('stripe', $1, $2::bytea)", headers, body);
    assert.equal(rows[0].state, "captured");
  };
}

async function byHand(keepsHistory) {
  await pool.query("INSERT INTO stripe_payments SELECT unnest($1::text[]), 'authorized', 100, 'usd'", [intents]);
  const update = `UPDATE stripe_payments SET state = 'captured', captured = $2
                  WHERE intent = $1 AND state = 'authorized' AND amount >= $2 AND currency = $3`;
  const history = "INSERT INTO stripe_payment_history VALUES ($1, $2, 'captured', $3)";
  return async ({ headers, body }) => {
    const event = Stripe.webhooks.constructEvent(body, headers["stripe-signature"], secret);
    const { id, amount_received: amount, currency } = event.data.object;
    const client = await pool.connect();
    await client.query("BEGIN");
    assert.equal((await run(client, "seen", "INSERT INTO seen_events VALUES ($1) ON CONFLICT DO NOTHING", event.id)).rowCount, 1);
    assert.equal((await run(client, "update", update, id, amount, currency)).rowCount, 1);
    if (keepsHistory) await run(client, "history", history, id, event.id, amount);
    await client.query("COMMIT");
    client.release();
  };
}

async function rateOf(handle, deliveries) {
  const start = performance.now();
  const caller = async () => {
    while (deliveries.length > 0) await handle(deliveries.pop());
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (count * 1000) / (performance.now() - start);
}

const flows = { ours, byHand: () => byHand(false), byHandWithHistory: () => byHand(true) };
const handle = await flows[process.argv[2]]();
await rateOf(handle, intents.slice(count).map(deliveryFor)); // warms up the pool and the compiler
console.log(await rateOf(handle, intents.slice(0, count).map(deliveryFor)));
await pool.end();
