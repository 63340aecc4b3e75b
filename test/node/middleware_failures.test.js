// Handlers that throw or stall, keys that are taken over, and a database that goes away.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import net from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import express from "express";
import { idempotency } from "../../docs/examples/express/dist/index.js";
import { rowsOf } from "./database.js";
import { eventually, gate, listen } from "./http.js";
import { appPool, serve } from "./middleware.js";

const fail = () => {
  throw new Error("the gateway timed out");
};

// The real pool, but the server cuts its connection in place of the chosen statements.
const cutting = (cuts) => ({
  query: (statement) => appPool.query(cuts(statement.text) ? "SELECT pg_terminate_backend(pg_backend_pid())" : statement),
});

test("a throw is stored as its 500, and the handler never runs again", async (t) => {
  const site = await serve(t, async () => fail());
  const [first, second] = [await site.send(), await site.send()];
  assert.deepEqual([first.status, second.status, second.text, second.replayed, site.runs], [500, 500, first.text, true, 1]);
});

test("with recover, the retry of a throw finds out what happened", async (t) => {
  let downstreamKey;
  const handler = async (req, res) => {
    ({ downstreamKey } = res.locals.idempotency);
    await res.locals.idempotency.save(["charged"]);
    fail();
  };
  const recover = async (req, res) => res.json(res.locals.idempotency);
  const site = await serve(t, handler, { recover });
  assert.equal((await site.send()).status, 500);
  const recovered = await site.send();
  assert.deepEqual(JSON.parse(recovered.text), { scope: site.user, key: "k", attempt: 2, downstreamKey, checkpoint: ["charged"] });
  assert.deepEqual([(await site.send()).text, site.runs], [recovered.text, 1]);
});

test("recover may fail in its turn, or run the handler again", async (t) => {
  const recover = async (req, res, next) => (res.locals.idempotency.attempt === 2 ? fail() : next());
  const site = await serve(t, (req, res, run) => (run === 1 ? fail() : res.send("paid")), { recover });
  assert.deepEqual([(await site.send()).status, (await site.send()).status, (await site.send()).text], [500, 500, "paid"]);
});

test("neither an error in recover nor nothingHappened makes an earlier attempt be forgotten", async (t) => {
  const refusals = [
    () => Promise.reject(Object.assign(new Error("busy"), { status: 429 })),
    (res, next) => next(Object.assign(new Error("busy"), { status: 429 })),
    (res) => (res.locals.idempotency.nothingHappened(), res.sendStatus(429)),
    (res) => res.send("recovered"),
  ];
  const site = await serve(t, fail, { recover: (req, res, next) => refusals.shift()(res, next) });
  for (const status of [500, 429, 429, 429, 200]) assert.equal((await site.send()).status, status);
  assert.equal(site.runs, 1);
});

test("if a timeout answers during the claim, the handler doesn't run and the key is free", async (t) => {
  const scope = (req) => (req.get("late") && req.res.sendStatus(503), site.user);
  const released = gate();
  const pool = { query: (statement) => appPool.query(statement).finally(() => /release/.test(statement.text) && released.open()) };
  const site = await serve(t, (req, res) => res.send("paid"), { scope, pool });
  assert.equal((await site.send({ headers: { late: "1" } })).status, 503);
  await released;
  assert.deepEqual([(await site.send()).text, site.runs], ["paid", 1]);
});

test("handlers that never answer lose their keys once their client has gone, also when pipelined", async (t) => {
  const site = await serve(t, () => {}, { leaseSeconds: 0.15 });
  const socket = net.connect(site.port, "127.0.0.1");
  for (const key of ["k", "queued"]) socket.write(`POST / HTTP/1.1\r\nHost: a\r\nIdempotency-Key: ${key}\r\n\r\n`);
  await eventually(() => site.runs === 2);
  socket.destroy();
  const released = "SELECT FROM idempotency.keys WHERE scope = $1 AND lease_until < now() - interval '1 second'";
  await eventually(async () => (await rowsOf(released, site.user)).length === 2);
});

test("the heartbeat ends with the response, and an onError that throws harms nothing", async (t) => {
  t.mock.method(console, "error", () => {});
  const [started, stopped] = [t.mock.method(globalThis, "setInterval"), t.mock.method(globalThis, "clearInterval")];
  const handler = async (req, res) => res.send(await eventually(() => console.error.mock.callCount() > 0));
  const site = await serve(t, handler, { leaseSeconds: 0.3, onError: fail, pool: cutting((text) => /extend/.test(text)) });
  assert.equal((await site.send()).status, 200);
  const heartbeat = started.mock.calls.find((call) => call.arguments[1] === 100).result;
  assert.ok(stopped.mock.calls.some((call) => call.arguments[0] === heartbeat));
});

test("a throw after the answer doesn't change what is stored", async (t) => {
  const site = await serve(t, (req, res) => (res.send("paid"), fail()));
  await site.send().catch(() => {}); // Express closes the connection
  await site.becomes("completed");
  assert.equal((await site.send()).text, "paid");
});

async function* broken() {
  yield "half";
  fail();
}

for (const [name, handler] of Object.entries({
  "a throw after a write": (req, res) => (res.write("half"), fail()),
  "a stream that breaks": (req, res) => pipeline(Readable.from(broken()), res),
})) {
  test(`${name} stores no half response, and is not run again`, async (t) => {
    const site = await serve(t, handler, { leaseSeconds: 0.6 });
    await assert.rejects(site.send());
    await site.becomes("abandoned");
    for (const retry of [await site.send(), await site.send()]) {
      assert.deepEqual([retry.status, JSON.parse(retry.text).title], [500, "The outcome is unknown"]);
    }
    assert.equal(site.runs, 1);
    assert.equal((await rowsOf("SELECT FROM idempotency.stuck_keys WHERE scope = $1", site.user)).length, 1);
  });
}

test("nothingHappened frees the key for a corrected request", async (t) => {
  const site = await serve(t, (req, res) => {
    if (!req.body.amount) res.locals.idempotency.nothingHappened();
    res.sendStatus(req.body.amount ? 201 : 400);
  });
  assert.deepEqual([(await site.send({ body: "{}" })).status, (await site.send()).status], [400, 201]);
});

test("the heartbeat keeps a slow handler's key, even without its client", async (t) => {
  const [finish, client] = [gate(), new AbortController()];
  const site = await serve(t, async (req, res) => (client.abort(), res.send(await finish)), { leaseSeconds: 0.3 });
  await assert.rejects(site.send({ signal: client.signal }));
  const renewed = "SELECT FROM idempotency.keys WHERE scope = $1 AND lease_until > created_at + '1.5 seconds'";
  await eventually(async () => (await rowsOf(renewed, site.user)).length);
  finish.open("paid");
  await site.becomes("completed");
  assert.deepEqual([(await site.send()).text, site.errors], ["paid", []]);
});

test("an owner that was taken over can't answer, or change the stored response", async (t) => {
  const finish = gate();
  const site = await serve(t, async (req, res) => res.send(await finish), { recover: (req, res) => res.send("recovered") });
  const late = assert.rejects(site.send());
  await eventually(() => site.runs);
  await site.endLease();
  assert.equal((await site.send()).text, "recovered");
  finish.open("late");
  await late;
  assert.deepEqual([(await site.send()).text, site.runs, site.errors.map(({ code }) => code)], ["recovered", 1, ["ID001"]]);
});

test("without the database, the handler doesn't run", async (t) => {
  const site = await serve(t, (req, res) => res.send("paid"), { pool: cutting(() => true) });
  assert.deepEqual([(await site.send()).status, site.runs], [500, 0]);
});

test("a completion is tried again, and a response that can't be stored isn't sent", async (t) => {
  let failures = 2;
  const site = await serve(t, (req, res) => res.send("paid"), { pool: cutting((text) => /complete/.test(text) && failures-- > 0) });
  assert.equal((await site.send()).text, "paid");
  failures = Infinity;
  await assert.rejects(site.send({ key: "lost" }));
  assert.deepEqual([await site.state(), await site.state("lost"), site.errors.length], ["completed", "in_progress", 1]);
});

test("the manual's example", async (t) => {
  const [, code] = readFileSync("docs/express.md", "utf8").match(/```js\n(.*?)```/s);
  const app = express().use((req, res, next) => next(void (req.user = { id: "alice" })));
  const keys = [];
  const gateway = { charge: async (body, { idempotencyKey }) => ({ calls: keys.push(idempotencyKey) }) };
  new Function("app", "express", "pool", "gateway", "idempotency", code.replace(/^import .*/gm, ""))(app, express, appPool, gateway, idempotency);
  const url = `http://127.0.0.1:${await listen(t, app)}/payments`;
  const pay = async () => (await fetch(url, { method: "POST", headers: { "idempotency-key": "k" } })).json();
  assert.deepEqual([await pay(), await pay(), keys[0].length], [{ calls: 1 }, { calls: 1 }, 36]);
});

test("npm packs it from a fresh copy of its folder, for an application in strict TypeScript", () => {
  const home = mkdtempSync(`${process.env.IDEM_SANDBOX}/npm.`);
  cpSync("docs/examples/express", `${home}/source`, { recursive: true, filter: (path) => !/(node_modules|dist)$/.test(path) });
  const run = (...words) => execFileSync(words[0], words.slice(1), { cwd: `${home}/app`, encoding: "utf8" });
  cpSync("docs/examples/express/.npmrc", `${home}/app/.npmrc`);
  writeFileSync(`${home}/app/package.json`, '{"type": "module"}');
  const quietly = ["--silent", "--no-audit", "--prefer-offline"];
  run("npm", "pack", ...quietly, "../source");
  run("npm", "install", ...quietly, "./idempotency-express-0.1.0.tgz", "@types/express@5.0.6");
  run("npm", "ci", ...quietly);
  writeFileSync(`${home}/app/app.ts`, `
    import type { Express } from "express";
    import { idempotency } from "idempotency-express";
    const guard = idempotency({ pool: { query: async () => ({ rows: [] }) }, scope: () => 7 });
    export const mount = (app: Express) => app.post("/:id", guard, (req, res) => {
      // @ts-expect-error: there is no such member
      res.send(req.params.id.trim() + res.locals.idempotency.typo);
    });
    console.log(typeof guard);`);
  run(`${home}/source/node_modules/.bin/tsc`, "--strict", "--skipLibCheck", "--module", "nodenext", "app.ts");
  assert.equal(run("node", "app.js"), "function\n");
});
