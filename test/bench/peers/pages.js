// Times each page of the support console, on the database that console.cpp fills.
import assert from "node:assert";
import { spawn } from "node:child_process";
import { createHash, randomInt } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

const program = fileURLToPath(new URL("../../../docs/examples/console/dist/server.js", import.meta.url));

async function startConsole() {
  const server = spawn("node", [program], { env: { ...process.env, PORT: 0 }, stdio: ["ignore", "pipe", "inherit"] });
  process.once("exit", () => server.kill());
  const [address] = `${await once(server.stdout, "data")}`.match(/http\S+/);
  return { address, stop: () => server.kill() };
}

const order = () => `order-${randomInt(1e6)}`;
const md5 = (text) => createHash("md5").update(text).digest("hex");
const pages = {
  "overview, 24 hours": [() => "", /bank 2/],
  "overview, 7 days": [() => "?period=7+days", /bank 2/],
  "a charge": [() => `charge?scope=shop&charge=${order()}`, /Timeline/],
  "a search by key, and its charge": [() => `search?id=${md5(order())}`, /Timeline/],
  "a search that finds nothing": [() => `search?id=${md5(`no ${order()}`)}`, /No charge has this id/],
  alerts: [() => "alerts", /stuck keys/],
  reviews: [() => "reviews", /beyond limit/],
  discrepancies: [() => "discrepancies", /missing internally/],
  "stuck keys": [() => "stuck-keys", /Next/],
};

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1].toFixed(1).padStart(8);

// A new console has new connections, and no answer that it could reuse.
process.setMaxListeners(0);
console.log("\neach page among a million charges and a million keys, in ms: a new console's first view, and later ones");
for (const [name, [path, expected]] of Object.entries(pages)) {
  const [first, later] = [[], []];
  for (let round = 0; round < 3; round++) {
    const { address, stop } = await startConsole();
    for (let view = 0; view < 6; view++) {
      const start = performance.now();
      assert.match(await (await fetch(address + path())).text(), expected);
      (view === 0 ? first : later).push(performance.now() - start);
    }
    stop();
  }
  console.log(`  ${name.padEnd(34)}${median(first)}${median(later)}`);
}
process.exit(0);
