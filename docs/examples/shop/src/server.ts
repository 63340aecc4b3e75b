// A shop with one product, on loopback. `make shop` starts it beside a throwaway database.
import { randomUUID } from "node:crypto";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import express, { type Request, type RequestHandler } from "express";
import { idempotency } from "idempotency-express";
import { timesCharged } from "./acquirer.js";
import { poll, pool, purchase } from "./checkout.js";

// This stands in for a login.
const shopperOf = (req: Request): string | undefined => /(?:^|; )shopper=([0-9a-f-]{36})/.exec(req.get("cookie") ?? "")?.[1];

// A network that loses the answer, after the work is done.
const loseResponse: RequestHandler = (req, res, next) => {
  if (req.get("lose-response") === "true") res.end = () => res.destroy();
  next();
};

const app = express();
app.get("/", (req, res, next) => {
  if (!shopperOf(req)) res.cookie("shopper", randomUUID(), { httpOnly: true, sameSite: "strict" });
  next();
});
for (const folder of ["../public", "browser"]) app.use(express.static(fileURLToPath(new URL(folder, import.meta.url))));
app.get("/statement", (req, res) => void res.json({ charges: timesCharged(shopperOf(req) ?? "") }));
app.post("/purchases", loseResponse, express.json(), idempotency({ pool, scope: shopperOf, recover: (_req, _res, next) => next() }), purchase);

setInterval(() => poll().catch(console.error), 1000);
const server = app.listen(Number(process.env.PORT || 3000), "127.0.0.1", (error) => {
  if (error) {
    console.error(`${error.message}. Give the shop another port with PORT.`);
    process.exit(1);
  }
  console.log(`The shop is at http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
});
