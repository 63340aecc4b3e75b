// An Express app behind the middleware, for one test.
import express from "express";
import { idempotency } from "../../docs/examples/express/dist/index.js";
import { poolAs, rowsOf } from "./database.js";
import { eventually, listen } from "./http.js";

export const appPool = await poolAs("app");
let users = 0;

// Every path goes to `handler`. Each test is a user of its own.
export async function serve(t, handler, { outer = [], inner = [], ...options } = {}) {
  const site = { user: `user${++users}`, runs: 0, errors: [] };
  const app = express().set("env", "test").disable("x-powered-by");
  app.use(express.json({ limit: "50mb" }), express.urlencoded(), express.raw(), ...outer);
  const scope = (req) => req.get("user") ?? site.user;
  app.use(idempotency({ pool: appPool, scope, onError: (error) => site.errors.push(error), ...options }), ...inner);
  app.use((req, res, next) => handler(req, res, ++site.runs, next));
  site.port = await listen(t, app);

  site.fetch = ({ key = "k", path = "/", headers, ...request } = {}) =>
    fetch(`http://127.0.0.1:${site.port}${path}`, {
      method: "POST",
      body: '{"amount": 1}',
      headers: { "content-type": "application/json", ...(key !== null && { "idempotency-key": key }), ...headers },
      ...request,
    });
  site.send = async (request) => {
    const response = await site.fetch(request);
    const bytes = Buffer.from(await response.arrayBuffer());
    const headers = Object.fromEntries(response.headers);
    return { status: response.status, headers, bytes, text: `${bytes}`, replayed: "idempotent-replayed" in headers };
  };
  site.state = async (key = "k") => (await rowsOf("SELECT state FROM idem_lookup($1, $2)", site.user, key))[0]?.state;
  site.becomes = (state) => eventually(async () => (await site.state()) === state);
  site.endLease = () => rowsOf("UPDATE idempotency.keys SET lease_until = now() WHERE scope = $1", site.user);
  return site;
}
