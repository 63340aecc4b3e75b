// Loads one Express route with wrk, and prints its rate. Usage: routes.js GUARD WORK REQUEST RESPONSE
import assert from "node:assert";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import express from "express";
import pg from "pg";
import { idempotency } from "../../../docs/examples/express/dist/index.js";
import { powertools } from "./powertools.js";

const [guard, workName, request, response] = process.argv.slice(2);
const pool = new pg.Pool({ max: 16 });
const answer = { ...JSON.parse(response), ...(workName === "large" && { receipt: randomBytes(50_000).toString("hex") }) };

let runs = 0;
async function work({ body }) {
  runs++;
  if (workName !== "nothing") {
    await pool.query({ name: "order", text: "INSERT INTO orders (customer, body) VALUES ('shop', $1)", values: [body] });
  }
  return answer;
}

// Powertools drops the hash of the body when it completes, and would then refuse every replay.
const guarded = guard === "powertools" ? await powertools(work, { compareBodies: workName !== "replay" }) : (key, body) => work({ body });
const app = express().set("etag", false).use(express.json());
if (guard === "middleware" || guard === "prepared") app.use(idempotency({ pool, scope: () => "shop", prepare: guard === "prepared" }));
app.post("/", async (req, res) => res.status(201).json(await guarded(req.get("idempotency-key"), req.body)));
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}/`;

async function load(seconds) {
  const key = randomBytes(12).toString("hex");
  const headers = { "content-type": "application/json", "idempotency-key": key };
  assert.deepEqual(await (await fetch(url, { method: "POST", headers, body: request })).json(), answer);
  runs = 0;
  const script = fileURLToPath(new URL("keys.lua", import.meta.url));
  const { stdout } = await promisify(execFile)("wrk", ["-t1", "-c16", `-d${seconds}`, "-s", script, url, "--", workName, key, request]);
  assert.doesNotMatch(stdout, /Non-2xx|Socket errors/);
  if (workName !== "replay") assert.ok(runs >= Number(stdout.match(/(\d+) requests in/)[1]));
  return stdout.match(/Requests\/sec: *(\S+)/)[1];
}

await load(2); // warms up the pool and the compiler
console.log("rate", await load(2));
process.exit(0);
