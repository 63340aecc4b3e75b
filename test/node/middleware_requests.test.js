// Which requests the middleware runs, replays and refuses.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import express from "express";
import Stripe from "stripe";
import { idempotency } from "../../docs/examples/express/dist/index.js";
import { rowsOf } from "./database.js";
import { eventually, gate, proxy } from "./http.js";
import { appPool, serve } from "./middleware.js";

const count = (req, res, run) => res.status(201).json({ run });

function assertProblem(response, status) {
  assert.equal(response.status, status, response.text);
  assert.equal(response.headers["content-type"], "application/problem+json");
  const problem = JSON.parse(response.text);
  assert.deepEqual(Object.keys(problem), ["type", "title", "status", "detail"]);
  assert.equal(problem.status, status);
}

for (const prepare of [false, true]) {
  test(`POST and PATCH run once, and other methods always; prepare is ${prepare}`, async (t) => {
    const site = await serve(t, count, { prepare });
    const twice = async (method) => [await site.send({ method, key: method }), await site.send({ method, key: method })];
    for (const method of ["POST", "PATCH"]) {
      const [first, second] = await twice(method);
      assert.deepEqual([first.replayed, second.replayed, second.status, second.text], [false, true, 201, first.text]);
    }
    await twice("PUT");
    await twice("DELETE");
    assert.equal(site.runs, 6);
  });
}

test("a quoted key is the bare one", async (t) => {
  const site = await serve(t, count);
  const longest = "x".repeat(255);
  for (const [bare, quoted] of [["a b", '"a b"'], ['a"\\,', '"a\\"\\\\,"'], ["p", '"p";v=1'], [longest, `"${longest}"`]]) {
    await site.send({ key: bare });
    assert.ok((await site.send({ key: quoted })).replayed, quoted);
    assert.equal(await site.state(bare), "completed");
  }
});

test("a missing, empty, malformed or repeated key is 400", async (t) => {
  const site = await serve(t, count, { documentation: "https://example.com/keys" });
  for (const key of [null, "", '""', '"open', '"a" b', '"\\n"', "é", "x".repeat(256)]) assertProblem(await site.send({ key }), 400);
  assert.equal(JSON.parse((await site.send({ key: null })).text).type, "https://example.com/keys");
  const request = http.request({ host: "127.0.0.1", port: site.port, method: "POST", headers: { "idempotency-key": ["a", "b"] } });
  assert.equal((await once(request.end(), "response"))[0].statusCode, 400);
  assert.equal(site.runs, 0);
});

test("where a key is optional, keyless requests never share a response", async (t) => {
  const site = await serve(t, count, { required: false });
  assert.notEqual((await site.send({ key: null })).text, (await site.send({ key: null })).text);
  assertProblem(await site.send({ key: "" }), 400);
});

test("users don't share keys, and a request with no user fails", async (t) => {
  const site = await serve(t, count);
  await site.send();
  assert.equal((await site.send({ headers: { user: "someone else" } })).replayed, false);
  for (const user of ["", "undefined", "user:undefined", "NaN", `${{}}`]) assert.equal((await site.send({ headers: { user } })).status, 500);
  assert.equal(site.runs, 2);
  assert.throws(() => idempotency({ pool: appPool }), /needs a scope/);
});

test("another method, path, query or body is 422; reordered JSON is not", async (t) => {
  const site = await serve(t, count);
  const body = '{"a": 1, "b": [1, 2]}';
  await site.send({ body });
  for (const change of [{ method: "PATCH" }, { path: "/other" }, { path: "/?a=1" }, { body: '{"a": 1, "b": [2, 1]}' }, { body: null }]) {
    assertProblem(await site.send({ body, ...change }), 422);
  }
  assert.ok((await site.send({ body: '{"b":[1,2],"a":1.0}' })).replayed);
  assert.equal(site.runs, 1);
});

test("routers that are mounted at different paths don't replay each other", async (t) => {
  const router = express.Router().post("/pay", idempotency({ pool: appPool, scope: () => "routers" }), (req, res) => res.end());
  const site = await serve(t, count, { outer: [express.Router().use(["/a", "/b"], router)] });
  assert.deepEqual([(await site.send({ path: "/a/pay" })).status, (await site.send({ path: "/b/pay" })).status], [200, 422]);
});

test("forms and raw bytes are compared, and a body that nothing read is refused", async (t) => {
  const site = await serve(t, count);
  for (const type of ["application/x-www-form-urlencoded", "application/octet-stream"]) {
    const send = (body) => site.send({ key: type, body, headers: { "content-type": type } });
    await send("a=1");
    assert.ok((await send("a=1")).replayed);
    assertProblem(await send("a=2"), 422);
  }
  for (const type of ["text/plain", "multipart/form-data; boundary=b"]) {
    assertProblem(await site.send({ headers: { "content-type": type } }), 415);
  }
  const own = await serve(t, count, { body: (req) => req.get("digest") });
  const upload = (digest) => own.send({ headers: { "content-type": "text/plain", digest } });
  assert.deepEqual([(await upload("1")).status, (await upload("2")).status], [201, 422]);
});

test("a request past the database's limits is 413", async (t) => {
  const site = await serve(t, count);
  assertProblem(await site.send({ body: JSON.stringify(["x".repeat(17 << 20)]) }), 413);
  assertProblem(await site.send({ body: "[".repeat(1100) + "]".repeat(1100) }), 413);
  assert.equal(site.runs, 0);
});

test("of twenty at once, one runs, and the rest get 409 with Retry-After", async (t) => {
  const finish = gate();
  const site = await serve(t, async (req, res) => res.json(await finish));
  const refused = [];
  const all = Array.from({ length: 20 }, async () => refused.push(await site.send()));
  await eventually(() => refused.length === 19);
  for (const response of refused) {
    assertProblem(response, 409);
    assert.match(response.headers["retry-after"], /^[1-9]\d*$/);
  }
  finish.open("done");
  await Promise.all(all);
  assert.deepEqual([site.runs, refused[19].text], [1, '"done"']);
});

test("with waitSeconds, a duplicate gets the first one's response", async (t) => {
  const finish = gate();
  const site = await serve(t, async (req, res) => res.json(await finish), { waitSeconds: 60 });
  const both = [site.send(), site.send()];
  await eventually(async () => (await rowsOf("SELECT FROM pg_stat_activity WHERE wait_event = 'Extension' AND query ~ 'idem_claim'")).length);
  finish.open("done");
  assert.deepEqual((await Promise.all(both)).map(({ text }) => text), ['"done"', '"done"']);
});

test("the ttl and a traceparent reach the key, and mounting twice is harmless", async (t) => {
  const site = await serve(t, count, { ttlSeconds: 90, inner: [idempotency({ pool: appPool, scope: () => site.user })] });
  const trace = "4bf92f3577b34da6a3ce929d0e0e4736";
  assert.equal((await site.send({ headers: { traceparent: `00-${trace}-00f067aa0ba902b7-01` } })).status, 201);
  assert.deepEqual(await rowsOf("SELECT trace_id, (expires_at - completed_at)::text AS ttl FROM idem_lookup($1, 'k')", site.user), [
    { trace_id: trace, ttl: "00:01:30" },
  ]);
  assert.equal((await site.send({ key: "other", headers: { traceparent: "x".repeat(999) } })).status, 201);
});

test("Stripe's client, when its first response is dropped, causes one charge", async (t) => {
  const site = await serve(t, async (req, res, run) => {
    await appPool.query("SELECT idem_charge_create($1, $2, $3, $4)", [site.user, `ch_${run}`, req.body.amount, req.body.currency]);
    res.json({ id: `ch_${run}`, object: "charge" });
  });
  let answers = 0;
  const port = await proxy(t, site.port, () => ++answers === 1);
  const stripe = new Stripe("sk_test_1", { host: "127.0.0.1", port, protocol: "http", maxNetworkRetries: 2, telemetry: false });
  const charge = await stripe.charges.create({ amount: 4999, currency: "usd" });
  assert.equal(charge.lastResponse.headers["idempotent-replayed"], "true");
  assert.deepEqual(await rowsOf("SELECT charge_id, amount FROM idempotency.charges WHERE scope = $1", site.user), [
    { charge_id: charge.id, amount: "4999" },
  ]);
});
