// The shop as `make shop` starts it, in a browser. The acquirer's own books count the charges.
import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage, start } from "./browser.js";
import { eventually } from "./http.js";

const addresses = await start(["docs/examples/shop/start.sh"], { CONSOLE_PORT: 0 }, 2);

async function visit(t, card = "approved") {
  const page = await newPage(t);
  const keys = [];
  page.on("request", (request) => request.method() === "POST" && keys.push(request.headers()["idempotency-key"]));
  await page.goto(addresses.shop);
  await page.check(`[value=${card}]`);
  const charges = async () => (await (await page.request.get(`${addresses.shop}statement`)).json()).charges;
  const log = () => page.locator("#log").innerText();
  return { page, keys, charges, log, paid: () => page.getByText("Paid. Your order").waitFor() };
}

test("a double click sends one key twice, and makes one charge", async (t) => {
  const { page, keys, charges, log } = await visit(t, "slow");
  await page.dblclick("#pay");
  await eventually(async () => (await log()).match(/201/g)?.length === 2);
  assert.match(await log(), /replayed/);
  assert.deepEqual([new Set(keys).size, await charges()], [1, 1]);
});

test("a reload while paying, or after, makes one charge", async (t) => {
  const { page, keys, charges, paid } = await visit(t, "slow");
  await page.click("#pay");
  await eventually(charges);
  for (let reloads = 0; reloads < 2; reloads++) {
    await page.reload();
    await paid();
  }
  assert.deepEqual([new Set(keys).size, await charges()], [1, 1]);
});

test("a dropped response is retried, and makes one charge", async (t) => {
  const { page, charges, log, paid } = await visit(t);
  await page.check("#lose");
  await page.click("#pay");
  await paid();
  assert.match(await log(), /no answer\n.*201 Created, replayed/);
  assert.equal(await charges(), 1);
});

test("an acquirer that times out is asked, and the console tells the story", async (t) => {
  const { page, keys, charges, paid } = await visit(t, "timeout");
  await page.click("#pay");
  await paid();
  assert.equal(await charges(), 1);
  await page.goto(`${addresses.console}search?id=${JSON.parse(keys[0])}`);
  assert.match(await page.innerText("main"), /49\.99 USD.*send authorization at bank unknown.*inquire authorization at bank approved/s);
});

test("a new purchase has a new key, also after a decline", async (t) => {
  const { page, keys, charges, paid } = await visit(t, "declined");
  await page.click("#pay");
  await page.getByText("Your card was declined").waitFor();
  for (let purchases = 0; purchases < 2; purchases++) {
    await page.click("#again");
    await page.check("[value=approved]");
    await page.click("#pay");
    await paid();
  }
  assert.deepEqual([new Set(keys).size, await charges()], [3, 2]);
});

test("pauses double up to a cap, with jitter, and never undercut Retry-After", async (t) => {
  const { sendUntilAnswered } = await import("../../docs/examples/shop/dist/browser/retry.js");
  const pauses = [];
  t.mock.method(Math, "random", () => 0.5);
  t.mock.method(globalThis, "setTimeout", (resume, pause) => resume(pauses.push(pause)));
  const send = async (attempt) => new Response("", attempt === 1 ? { status: 409, headers: { "Retry-After": 3 } } : { status: 503 });
  assert.equal(await sendUntilAnswered(send, () => {}), undefined);
  assert.deepEqual(pauses, [125, 3250, 500, 1000, 2000, 4000, 4000, 4000, 4000, 4000]);
});
