// Servers on loopback for one test, and waiting for what they do.
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export async function listen(t, app) {
  const server = app.listen(0, "127.0.0.1");
  t.after(() => {
    server.close();
    server.closeAllConnections?.();
  });
  await once(server, "listening");
  return server.address().port;
}

// Forwards to a port or a socket. It cuts the connection in place of any answer that `drops` accepts.
export function proxy(t, target, drops = () => false) {
  const server = net.createServer((client) => {
    const upstream = net.connect(typeof target === "number" ? { port: target, host: "127.0.0.1" } : { path: target });
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    t.after(cut);
    client.on("error", cut).on("close", cut).pipe(upstream);
    upstream.on("error", cut).on("end", () => client.end());
    upstream.on("data", (bytes) => (drops(bytes.toString("latin1")) ? cut() : client.write(bytes)));
  });
  return listen(t, server);
}

export async function eventually(condition) {
  for (let tries = 0; tries < 3000; tries++) {
    const value = await condition();
    if (value) return value;
    await sleep(20);
  }
  assert.fail(`never true: ${condition}`);
}

// A promise that the test resolves, with `open()`.
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
