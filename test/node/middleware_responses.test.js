// However a handler answers, the retry gets the same.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import compression from "compression";
import { pool, rowsOf } from "./database.js";
import { eventually, gate } from "./http.js";
import { serve } from "./middleware.js";

const noise = randomBytes(200_000);
const pieces = (bytes, size = 50_000) => Array.from({ length: bytes.length / size }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
const thisFile = fileURLToPath(import.meta.url);

const endings = {
  json: [(res) => res.status(201).json({ name: "ليلى" }), 201, '{"name":"ليلى"}'],
  "send of bytes": [(res) => res.send(noise), 200, noise],
  "an empty 204": [(res) => res.sendStatus(204), 204, ""],
  "a declined card": [(res) => res.status(402).send("declined"), 402, "declined"],
  "writes in two encodings": [(res) => res.write("e9", "hex", () => res.end("é", "latin1")), 200, Buffer.of(0xe9, 0xe9)],
  "writeHead with an object": [(res) => res.writeHead(202, null, { Location: "/1" }).end("a"), 202, "a", "/1"],
  "writeHead with a list": [(res) => res.location("/0").writeHead(202, "Fine", ["Location", "/2"]).end("a"), 202, "a", "/2"],
  "flushed headers": [(res) => (res.flushHeaders(), res.end("a")), 200, "a"],
  pipe: [(res) => Readable.from(pieces(noise)).pipe(res), 200, noise],
  pipeline: [(res) => pipeline(Readable.from(pieces(noise)), res), 200, noise],
  sendFile: [(res) => res.sendFile(thisFile, { dotfiles: "allow" }), 200, readFileSync(thisFile)],
  "a check whether it has answered": [(res) => (res.send("a"), assert.ok(res.writableEnded && res.headersSent)), 200, "a"],
  "a second end": [(res) => res.end("a").end("b"), 200, "a"],
};

for (const [name, [answer, status, body, location]] of Object.entries(endings)) {
  test(`${name} is replayed byte for byte`, async (t) => {
    const site = await serve(t, (req, res) => answer(res));
    const [first, second] = [await site.send(), await site.send()];
    for (const response of [first, second]) {
      assert.deepEqual([response.status, response.bytes, response.headers.location], [status, Buffer.from(body), location]);
    }
    assert.equal(second.headers["content-type"], first.headers["content-type"]);
    assert.deepEqual([second.replayed, site.runs], [true, 1]);
  });
}

test("only safe headers are replayed, and no cookie is stored", async (t) => {
  const answer = (req, res) => res.cookie("session", "secret").set({ "X-Token": "secret", "X-Order": "7" }).redirect(303, "/7");
  const site = await serve(t, answer, { headers: ["X-Order"] });
  assert.match((await site.send({ redirect: "manual" })).headers["set-cookie"], /secret/);
  const { headers } = await site.send({ redirect: "manual" });
  assert.deepEqual([headers.location, headers["x-order"]], ["/7", "7"]);
  assert.doesNotMatch(JSON.stringify([headers, await rowsOf("SELECT headers FROM idem_lookup($1, 'k')", site.user)]), /secret/);
});

for (const side of ["outer", "inner"]) {
  test(`${side} compression leaves the replay readable`, async (t) => {
    const text = "a".repeat(5000);
    const site = await serve(t, (req, res) => res.send(text), { [side]: [compression()] });
    for (const response of [await site.send(), await site.send()]) {
      assert.deepEqual([response.text, response.headers["content-encoding"]], [text, "gzip"]);
    }
  });
}

test("not a byte leaves before the completion has committed", async (t) => {
  const locker = await pool.connect();
  t.after(() => locker.release(true));
  let socket;
  const site = await serve(t, async (req, res) => {
    socket = req.socket;
    await locker.query(`BEGIN; SELECT FROM idempotency.keys WHERE scope = '${site.user}' FOR UPDATE`);
    res.flushHeaders();
    res.write("a");
    res.end("b");
  });
  const response = site.send();
  await eventually(async () => (await rowsOf("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'idem_complete'")).length);
  assert.equal(socket.bytesWritten, 0);
  await locker.query("COMMIT");
  assert.equal((await response).text, "ab");
});

const large = randomBytes(17_000_000);
for (const [name, answer, options] of [
  ["sent whole", (res) => res.send(large), {}],
  ["streamed", (res) => pipeline(Readable.from(pieces(large)), res), { maxResponseBytes: 100_000 }],
  ["over only the database's limit", (res) => res.send(large), { maxResponseBytes: Infinity }],
]) {
  test(`a response too large to store, ${name}, is delivered and never made again`, async (t) => {
    const site = await serve(t, (req, res) => answer(res.status(201)), options);
    assert.ok((await site.send()).bytes.equals(large));
    const retry = await site.send();
    assert.deepEqual([retry.status, retry.replayed, site.runs, await site.state()], [410, true, 1, "completed"]);
    assert.match(JSON.parse(retry.text).detail, /status 201/);
  });
}

async function* slowly(resume) {
  yield "a";
  await resume;
  yield "b";
}

for (const [name, answer] of Object.entries({
  "before json": async (res, left) => res.type("text").send(await left.then(() => "ab")),
  "before a pipeline": async (res, left) => left.then(() => pipeline(Readable.from(["a", "b"]), res)),
  "during a pipeline": (res, left) => pipeline(Readable.from(slowly(left)), res),
  "during a pipe": (res, left) => Readable.from(slowly(left)).pipe(res),
})) {
  test(`a client that leaves ${name} gets the whole response when it returns`, async (t) => {
    const [left, closed, client] = [gate(), gate(), new AbortController()];
    const site = await serve(t, (req, res) => {
      req.socket.once("close", () => setImmediate(left.open));
      res.once("close", closed.open);
      client.abort();
      return answer(res, left);
    });
    await assert.rejects(site.send({ signal: client.signal }));
    await site.becomes("completed");
    await closed;
    const retry = await site.send();
    assert.deepEqual([retry.status, retry.text, site.runs], [200, "ab", 1]);
  });
}

test("so does one that leaves before the claim", async (t) => {
  const client = new AbortController();
  const leave = (req, res, next) => (client.signal.aborted ? next() : (res.once("close", () => next()), client.abort()));
  const site = await serve(t, (req, res) => pipeline(Readable.from(["a", "b"]), res), { outer: [leave] });
  await assert.rejects(site.send({ signal: client.signal }));
  await site.becomes("completed");
  assert.deepEqual([(await site.send()).text, site.runs], ["ab", 1]);
});
