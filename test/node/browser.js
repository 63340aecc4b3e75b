// Headless Chromium, and programs that serve it pages, for one test file.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { after } from "node:test";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
});
after(() => browser.close());

export async function newPage(t) {
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  t.after(() => page.close());
  return page;
}

// Resolves when it has printed that many addresses, with each by its name.
export async function start(command, env, count = 1) {
  const child = spawn(command[0], command.slice(1), { env: { ...process.env, PORT: 0, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "exit");
  after(() => (child.kill(), ended));
  const addresses = {};
  for await (const output of child.stdout.iterator({ destroyOnReturn: false })) {
    for (const [, name, address] of `${output}`.matchAll(/(\w+) is at (\S+)/g)) addresses[name] = address;
    if (Object.keys(addresses).length === count) return addresses;
  }
  throw new Error(`${command} ended`);
}
