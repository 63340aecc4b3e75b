// Measures one flow from 16 concurrent callers, and prints its rate. Usage: flows.js FLOW REQUEST RESPONSE
import assert from "node:assert";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import pg from "pg";
import { powertools } from "./powertools.js";

const callers = 16;
const [flowName, request, response] = process.argv.slice(2);
const body = JSON.parse(request);
const answer = JSON.parse(response);
const pool = new pg.Pool({ max: callers });

const prepared = (name, text) => async (...values) => (await pool.query({ name, text, values })).rows[0];
const insertOrder = prepared("order", "INSERT INTO orders (customer, body) VALUES ($1, $2) RETURNING id");

async function dbos(workflow) {
  const { DBOS } = await import("@dbos-inc/dbos-sdk");
  const registered = DBOS.registerWorkflow((input) => workflow(DBOS, input), { name: "flow" });
  const { PGUSER, PGDATABASE, PGHOST } = process.env;
  DBOS.setConfig({
    name: "bench",
    logLevel: "error",
    systemDatabaseUrl: `postgresql://${PGUSER}@localhost/${PGDATABASE}?host=${PGHOST}&sslmode=disable`,
    systemDatabasePool: new pg.Pool({ max: callers + 4 }),
  });
  await DBOS.launch();
  return (key) => DBOS.withNextWorkflowID(key, () => registered(body));
}

const flows = {
  bareWrite: () => () => insertOrder("shop", JSON.stringify(body)),

  guardedWrite() {
    const write = prepared(
      "write",
      `WITH claim AS (SELECT * FROM idem_claim($1, $2, $3::text)),
       work AS (INSERT INTO orders (customer, body) SELECT $1, $3 FROM claim WHERE outcome = 'claimed' RETURNING id)
       SELECT outcome, response, (SELECT idem_complete($1, $2, token, $4) FROM work) FROM claim`,
    );
    return async (key) => {
      assert.equal((await write("shop", key, JSON.stringify(body), JSON.stringify(answer))).outcome, "claimed");
    };
  },

  twoCommits() {
    const claim = prepared("claim", "SELECT outcome, token, status, response FROM idem_claim($1, $2, $3)");
    const complete = prepared("complete", "SELECT idem_complete($1, $2, $3, $4)");
    return async (key) => {
      const { token } = await claim("shop", key, JSON.stringify(body));
      await complete("shop", key, token, JSON.stringify(answer));
    };
  },

  powertoolsWrite: () =>
    powertools(async (event) => {
      await insertOrder("shop", JSON.stringify(event.body));
      return answer;
    }),

  powertoolsAlone: () => powertools(async () => answer),

  dbosWorkflow: () => dbos(async () => answer),

  // With the manual's two functions, and an acquirer that answers at once.
  async payment() {
    const manual = readFileSync(new URL("../../../docs/attempts.md", import.meta.url), "utf8");
    await pool.query(manual.match(/CREATE FUNCTION.*END \$\$;/s)[0].replaceAll("CREATE", "CREATE OR REPLACE"));
    await pool.query("INSERT INTO idempotency.acquirers (name) VALUES ('bank') ON CONFLICT DO NOTHING");
    const start = prepared("start", "SELECT * FROM start_payment($1, $2, $3, $4)");
    const finish = prepared("finish", "SELECT * FROM finish_payment($1, $2, $3, $4, $5, $6, $7)");
    return async (key) => {
      const { token, charge_id: id, step } = await start("alice", key, body.amount, body.currency);
      assert.equal((await finish("alice", key, token, id, step.attempt, "approved", `pi_${id}`)).state, "captured");
    };
  },

  // The workflow's own start and end stand for the claim and the completion.
  dbosPayment: () =>
    dbos(async (DBOS, input) => {
      const charge = await DBOS.runStep(async () => ({ id: randomUUID(), ...input }), { name: "create" });
      await DBOS.runStep(async () => ({ providerKey: randomUUID() }), { name: "authorize" });
      await DBOS.runStep(async () => ({ acquirer: "bank", attempt: 1 }), { name: "begin" });
      await DBOS.runStep(async () => ({ result: "approved", reference: `pi_${charge.id}` }), { name: "finish" });
      return { charge: charge.id, state: "captured" };
    }),
};

async function rateOf(flow, milliseconds) {
  const start = performance.now();
  let count = 0;
  const caller = async () => {
    for (; performance.now() < start + milliseconds; count++) await flow(randomUUID(), body);
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (count * 1000) / (performance.now() - start);
}

const flow = await flows[flowName]();
await rateOf(flow, 2000); // warms up the pools and the compiler
console.log("rate", await rateOf(flow, 1500));
process.exit(0);
