// The recipes for Python, Java and C++.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { database, pool, roleWith, rowsOf } from "./database.js";
import { proxy } from "./http.js";

const recipes = "docs/examples/recipes";
const role = await roleWith("app");
await pool.query(`${readFileSync(`${recipes}/schema.sql`)}; GRANT ALL ON orders TO ${role}`);
const run = (program, words, env) => promisify(execFile)(program, words, { env: { ...process.env, PGDATABASE: database, ...env } });

test("Python", async () => {
  // The system's own, which sees its psycopg package.
  const { stderr } = await run("/usr/bin/python3", ["-B", "-m", "unittest", "discover", "test/recipes"], { PYTHONPATH: recipes });
  assert.match(stderr, /Ran [1-9]\d* tests/);
});

test("Java", async (t) => {
  const classes = `${process.env.IDEM_SANDBOX}/classes`;
  await run("javac", ["-Xlint:all", "-Werror", "-d", classes, `${recipes}/Payments.java`, "test/recipes/PaymentsScenario.java"]);
  // JDBC can't use the server's socket.
  const url = `jdbc:postgresql://127.0.0.1:${await proxy(t, `${process.env.PGHOST}/.s.PGSQL.5432`)}/${database}?user=${role}`;
  const { stdout } = await run("java", ["-cp", `${classes}:/usr/share/java/postgresql.jar`, "PaymentsScenario", url]);
  assert.deepEqual(stdout.trim().split("\n"), ["409", "timed out", "paid", "paid", "422", "charges: 1"]);
});

test("C++", async () => {
  const order = async (amount) => (await run(".build/cmake/place_order", ["cpp", "k", amount], { PGUSER: role })).stdout;
  await assert.rejects(order("-1"), /check constraint/);
  const replies = await Promise.all(Array.from({ length: 8 }, () => order("100")));
  const orders = await rowsOf("SELECT id FROM orders");
  assert.equal(orders.length, 1);
  assert.deepEqual(new Set(replies), new Set([`201 {"order" : ${orders[0].id}}\n`]));
  assert.match(await order("200"), /^422/);
});
