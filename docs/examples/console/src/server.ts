// The support console. It has no login of its own, so it listens on loopback unless HOST says otherwise.
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { charge } from "./charge.js";
import { explain, read } from "./database.js";
import { html, layout, type Page } from "./html.js";
import { overview } from "./overview.js";
import { alerts, discrepancies, reviews, stuckKeys } from "./queues.js";
import { search } from "./search.js";

const pages = new Map<string, (query: URLSearchParams, path: string) => Promise<Page>>([
  ["/", overview],
  ["/search", search],
  ["/charge", charge],
  ["/alerts", alerts],
  ["/reviews", reviews],
  ["/discrepancies", discrepancies],
  ["/stuck-keys", stuckKeys],
]);

const style = readFileSync(new URL("../public/style.css", import.meta.url));
const host = process.env.HOST || "127.0.0.1";
// Or a web site could point its own name at this address, and read these pages through a visitor's browser.
const names = new Set(["localhost", "127.0.0.1", "[::1]", host, ...(process.env.ALLOWED_HOSTS?.split(",") ?? [])]);

const refusal = (status: number, message: string): Page => ({ title: "Error", status, body: html`<p class="card empty">${message}</p>` });

async function pageFor(req: IncomingMessage, url: URL): Promise<Page> {
  if (!names.has(req.headers.host?.replace(/:\d+$/, "") ?? "")) return refusal(403, "Add this host name to ALLOWED_HOSTS.");
  if (req.method !== "GET" && req.method !== "HEAD") return refusal(405, "The console is read-only.");
  try {
    return (await pages.get(url.pathname)?.(url.searchParams, url.pathname)) ?? refusal(404, "There is no such page.");
  } catch (error) {
    const { status, message } = explain(error);
    if (status >= 500) console.error(error);
    return refusal(status, message);
  }
}

async function answer(req: IncomingMessage, res: ServerResponse): Promise<void> {
  const url = new URL(`http://console${req.url}`);
  if (url.pathname === "/style.css") return void res.writeHead(200, { "Content-Type": "text/css" }).end(style);
  const page = await pageFor(req, url);
  res.writeHead(page.redirect ? 303 : (page.status ?? 200), {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    Allow: "GET, HEAD",
    ...(page.redirect && { Location: page.redirect }),
  });
  res.end(layout(page, url));
}

function stop(message: string): never {
  console.error(message);
  process.exit(1);
}

await read("TABLE idempotency.key_stats").catch((error: unknown) => stop(explain(error).message));
const server = createServer((req, res) => answer(req, res).catch(() => res.destroy()));
server.on("error", (error) => stop(`${error.message}. Give the console another port.`));
server.listen(Number(process.env.PORT || 3001), host, () => {
  console.log(`The support console is at http://${host}:${(server.address() as AddressInfo).port}/`);
});
