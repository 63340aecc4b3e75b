// Prometheus's own tool judges idem_metrics() and the manual's alert rules.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { rowsOf } from "./database.js";

const examples = "docs/examples/prometheus";
const metrics = async () => (await rowsOf("SELECT idem_metrics() AS text"))[0].text;

function promtool(words, input) {
  const env = { ...process.env, PATH: `${process.env.PATH}:.build/tools` };
  const { status, error, stdout, stderr } = spawnSync("promtool", words, { input, env, encoding: "utf8" });
  assert.equal(status, 0, error ?? stdout + stderr);
}

test("a new database has valid metrics", async () => promtool(["check", "metrics"], await metrics()));

test("odd acquirer names are escaped, and the rules name real metrics", async () => {
  const names = ['say "hi"', "back\\slash\\", "two\nlines", "\\n", "بنك الرياض", "a,b={c} %s"];
  await rowsOf("INSERT INTO idempotency.acquirers (name) SELECT unnest($1::text[])", names);
  await rowsOf(`
    INSERT INTO idempotency.attempts (scope, charge_id, ref, attempt, kind, action, acquirer, began_at, send_by, latency, result)
    SELECT 's', name, 'a', 1, 'authorization', 'send', name, now(), now(), '6.5 s', 'approved' FROM idempotency.acquirers`);
  const text = await metrics();
  promtool(["check", "metrics"], text);
  const lines = text.split("\n");
  // For these names, JSON's escapes are Prometheus's.
  for (const name of names.map((plain) => JSON.stringify(plain))) {
    for (const line of [
      `idempotency_authorization_ratio{acquirer=${name}} 1`,
      `idempotency_call_latency_seconds{acquirer=${name},kind="authorization",percentile="99"} 6.5`,
      `idempotency_breaker_state{acquirer=${name},state="closed"} 1`,
      `idempotency_alert{severity="ticket",kind="slow_calls",subject=${name}} 1`,
    ])
      assert.ok(lines.includes(line), line);
  }
  const series = lines.map((line) => line.replace(/ [\d.]+$/, ""));
  assert.equal(new Set(series).size, series.length);
  for (const name of readFileSync(`${examples}/alerts.yml`, "utf8").match(/idempotency_\w+/g))
    assert.ok(text.includes(`# TYPE ${name} `), name);
});

test("the alert rules pass their tests", () => promtool(["test", "rules", `${examples}/alerts.test.yml`]));
