// The manual's imports run as printed.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { test } from "node:test";
import { pool, rowsOf } from "./database.js";

const manual = await readFile(new URL("../../docs/reconciliation.md", import.meta.url), "utf8");
const block = (language) => manual.match(new RegExp("```" + language + "\n(.*?)```", "s"))[1];
const folder = process.env.IDEM_SANDBOX;
await rowsOf("INSERT INTO idempotency.acquirers (name) VALUES ('bank')");

async function saved(name, line) {
  await writeFile(`${folder}/${name}`, `\ufeffreference,type,amount,currency,date\r\n${line}\r\n`);
  return `${folder}/${name}`;
}

const linesOf = (name) =>
  rowsOf(
    `SELECT reference, amount::int FROM idempotency.settlement_lines JOIN idempotency.settlement_files USING (file_id)
     WHERE name = $1`,
    name,
  );

test("the manual's import from psql", async () => {
  await saved("monday.csv", "a\\1,capture,18.600,KWD,2027-01-04");
  execFileSync("psql", ["-Xq", "-v", "ON_ERROR_STOP=1", pool.options.database], { cwd: folder, input: block("psql") });
  assert.deepEqual(await linesOf("monday.csv"), [{ reference: "a\\1", amount: 18600 }]);
  assert.deepEqual(await rowsOf("SELECT oid FROM pg_largeobject_metadata"), []);
});

test("the manual's import from a driver", async () => {
  const path = await saved("tuesday.csv", "é,capture,80,JPY,2027-01-05");
  const run = new Function("client", "readFile", "basename", "path", `return (async () => { ${block("js")} })()`);
  await run(pool, readFile, basename, path);
  assert.deepEqual(await linesOf("tuesday.csv"), [{ reference: "é", amount: 80 }]);
});
