// Times each page of the support console, on the database that console.cpp fills.
import assert from "node:assert";
import { spawn } from "node:child_process";
import { createHash, randomInt } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

const program = fileURLToPath(new URL("../../../docs/examples/console/dist/server.js", import.meta.url));
const server = spawn("node", [program], { env: { ...process.env, PORT: 0 }, stdio: ["ignore", "pipe", "inherit"] });
process.on("exit", () => server.kill());
const [address] = `${await once(server.stdout, "data")}`.match(/http\S+/);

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

console.log("\neach page among a million charges and a million keys: median and slowest of 15, in ms");
for (const [name, [path, expected]] of Object.entries(pages)) {
  const times = [];
  for (let round = 0; round < 15; round++) {
    const start = performance.now();
    assert.match(await (await fetch(address + path())).text(), expected);
    times.push(performance.now() - start);
  }
  times.sort((a, b) => a - b);
  console.log(`  ${name.padEnd(34)}${times[7].toFixed(1).padStart(8)}${times[14].toFixed(1).padStart(8)}`);
}
process.exit(0);
