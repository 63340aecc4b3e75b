// The support console in a browser, on a role that has the support level and no more.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import { newPage, start } from "./browser.js";
import { database, pool, roleWith, rowsOf } from "./database.js";
import { eventually } from "./http.js";

const markup = `<img src=x onerror="alert(1)">'&amp; #?/%`;
const arabic = "طلب ٧";
await pool.query(`
  CREATE PROCEDURE pay(scope text, id text, amount bigint, currency text, result text = 'approved') LANGUAGE sql AS $$
    SELECT idem_claim(scope, 'key of ' || id, 'request', trace_id => 'trace of ' || id);
    SELECT idem_charge_create(scope, id, amount, currency, true, metadata => jsonb_build_object('note', id));
    SELECT idem_charge_transition(scope, id, 'authorize', 'pay');
    SELECT idem_attempt_begin(scope, id, 'pay');
    SELECT idem_attempt_finish(scope, id, 'pay', 1, result, 'ref of ' || scope || id, 'code of ' || id);
  $$`);
await pool.query("INSERT INTO idempotency.acquirers (name) VALUES ($1)", [markup]);
for (const payment of [
  [markup, markup, 100, "USD"], ["متجر", arabic, 18600, "KWD"], ["shop", "yen", 80, "JPY"], ["shop", "dinar", 1500, "IQD"],
  ["shop", "most", "999999999999999", "USD"], ["shop", "cents", 5, "EUR", "declined"], ["shop", "twin", 100, "USD"], ["other", "twin", 200, "USD"],
]) await pool.query("CALL pay($1, $2, $3, $4, $5)", [...payment, "approved"].slice(0, 5));
await pool.query("SELECT idem_trace_note($1, $2, $3, 'attempt')", [`trace of ${markup}`, markup, { state: markup, latency: "x" }]);
await pool.query("SELECT idem_charge_transition($1, $1, 'refunded', 'too much', 250)", [markup]);
await pool.query("SELECT idem_claim($1, $2, 'secret request', lease => '1 microsecond')", [markup, `stuck ${markup}`]);
await pool.query("SELECT idem_settlement_import($1, $2, name => $1), idem_reconcile()", [
  markup,
  "reference,type,amount,currency,date\nref of shopyen,capture,0.80,USD,2027-01-04",
]);

const program = ["node", "docs/examples/console/dist/server.js"];
const { console: address } = await start(program, { PGDATABASE: database, PGUSER: await roleWith("support") });

async function open(t, path) {
  const page = await newPage(t);
  await page.goto(address + path);
  return page;
}
const search = (id) => `search?${new URLSearchParams({ id })}`;
const textAt = async (t, path) => (await open(t, path)).innerText("main");

test("every id finds its charge", async (t) => {
  const [{ provider_key: providerKey }] = await rowsOf("SELECT provider_key FROM idem_charge_operations('shop', 'yen') LIMIT 1");
  const [{ downstream_key: downstreamKey }] = await rowsOf("SELECT downstream_key FROM idem_lookup('shop', 'key of yen')");
  const page = await open(t, "");
  for (const id of ["yen", " yen ", "key of yen", "trace of yen", "ref of shopyen", "code of yen", providerKey, downstreamKey]) {
    await page.goto(address);
    await page.getByRole("searchbox").fill(id);
    await page.keyboard.press("Enter");
    await page.waitForURL(/charge|search/);
    assert.equal(await page.innerText("h1"), "Charge yen captured", id);
  }
});

test("an id in two scopes lists both, and each has its own story", async (t) => {
  await pool.query("SELECT idem_charge_create('other', 'namesake', 100, 'USD', trace_id => 'twin')");
  const page = await open(t, search("twin"));
  await page.getByRole("row", { name: "twin other" }).getByRole("link").click();
  assert.match(await page.innerText("main"), /created 2\.00 USD/);
  assert.doesNotMatch(await page.innerText("main"), /1\.00 USD/);
});

test("money has ISO's decimals, and every digit", async (t) => {
  const expected = { [arabic]: "18.600 KWD", yen: "80 JPY", dinar: "1.500 IQD", most: "9,999,999,999,999.99 USD", cents: "0.05 EUR" };
  for (const [id, amount] of Object.entries(expected)) {
    const page = await open(t, search(id));
    assert.equal(await page.locator(".amounts dd").first().innerText(), amount);
    assert.ok((await page.innerText("main")).includes(`created ${amount}`));
  }
  assert.match(await textAt(t, "discrepancies"), /currency mismatch.*80 JPY\s+0\.80 USD/s);
});

test("the queues list what needs a person", async (t) => {
  assert.match(await textAt(t, "reviews"), /beyond limit.*2\.50 USD/s);
  assert.match(await textAt(t, "alerts"), /beyond limit.*open discrepancies.*stuck keys/s);
  assert.match(await textAt(t, search(`stuck ${markup}`)), /No charge has this id.*Stuck keys/s);
});

test("users' text is text on every page, and Arabic runs right to left by itself", async (t) => {
  for (const path of ["", "alerts", "reviews", "discrepancies", "stuck-keys", search(markup), search(`stuck ${markup}`)]) {
    const page = await open(t, path);
    assert.ok((await page.innerText("main")).includes(markup), path);
    assert.equal(await page.locator("img, script").count(), 0, path);
  }
  const id = (await open(t, search(arabic))).locator("h1 bdi");
  assert.deepEqual([await id.innerText(), await id.evaluate((node) => node.matches(":dir(rtl)"))], [arabic, true]);
});

test("the charts show the database's figures", async (t) => {
  await pool.query(`
    UPDATE idempotency.attempts SET latency = CASE charge_id WHEN 'yen' THEN interval '2 s' ELSE '120 ms' END,
                                    attempt = CASE charge_id WHEN 'twin' THEN 2 ELSE 1 END;
    SELECT idem_claim('shop', 'key of yen', 'another request');
    UPDATE idempotency.acquirers SET breaker_forced = 'open'`);
  const page = await open(t, "?period=7+days");
  assert.deepEqual(await page.locator("svg circle title").evaluateAll((titles) => titles.map((title) => title.textContent.split(" at ")[0])), [
    "approved 87.5%", "p50 120 ms", "p95 2 s", "p99 2 s", "retries 25%", "failures 0%",
  ]);
  assert.match(await page.innerText("main"), /Key collisions\s+10%.*new 9.*another request 1.*Breaker open/s);
});

test("a long queue has pages, which miss nothing", async (t) => {
  await pool.query("SELECT idem_claim('many', n::text, '', lease => '1 microsecond') FROM generate_series(1, 120) n");
  await eventually(async () => (await (await fetch(`${address}stuck-keys`)).text()).includes("Next"));
  const page = await open(t, "stuck-keys");
  const keys = () => page.locator("tbody td:nth-child(2)").allInnerTexts();
  const first = await keys();
  await page.getByRole("link", { name: "Next" }).click();
  await page.getByRole("link", { name: "Previous" }).waitFor();
  const all = new Set([...first, ...(await keys())].filter((cell) => cell.endsWith("many")));
  assert.deepEqual([first.length, all.size], [100, 120]);
});

test("a purged charge shows as paid, with its totals", async (t) => {
  await pool.query("SELECT idempotency.purge_charge(c) FROM idempotency.charges c WHERE charge_id = 'dinar'");
  assert.match(await textAt(t, search("dinar")), /^Charge dinar captured purged.*Captured\s+1\.500 IQD/s);
});

test("it can't write, even as a superuser", async () => {
  const write = "import('./docs/examples/console/dist/database.js').then((db) => db.read('CREATE TABLE t ()'))";
  assert.match(spawnSync("node", ["-e", write], { encoding: "utf8", timeout: 60_000 }).stderr, /read-only transaction/);
});

test("it is on loopback, and answers bad input", async () => {
  assert.match(address, /^http:\/\/127\.0\.0\.1:/);
  const status = async (path, options) => (await once(http.request(address + path, options).end(), "response"))[0].resume().statusCode;
  assert.equal(await status("", { method: "POST" }), 405);
  assert.equal(await status("", { headers: { host: "shop.example" } }), 403);
  const expected = { "search?id=%00": 400, "search?id=nothing": 404, search: 404, charge: 400, "charge?scope=a&charge=b": 404, "reviews?page=-1": 200, nowhere: 404 };
  for (const [path, code] of Object.entries(expected)) assert.equal(await status(path), code, path);
});

test("it says why it can't start", async () => {
  const refusal = (env) => spawnSync(program[0], program.slice(1), { env: { ...process.env, PORT: 0, ...env }, encoding: "utf8", timeout: 60_000 }).stderr;
  assert.match(refusal({ PGDATABASE: database, PGUSER: await roleWith("app") }), /idem_grant/);
  assert.match(refusal({ PGDATABASE: "template1" }), /Is the extension installed/);
});
