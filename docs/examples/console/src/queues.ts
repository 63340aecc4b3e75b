// What needs a person: alerts, reviews, discrepancies and stuck keys.
import { read, sparingly, type Reading } from "./database.js";
import { badge, chargeLink, count, money, searchLink, text, time, words, type ChargeId, type Currency } from "./format.js";
import { html, link, table, type Content, type Html, type Page } from "./html.js";

const pageSize = 100;
const mostStuckKeys = 20_000;

/** Pages of an ordered query, or of a reading that is kept. */
function queue<Row extends object>(title: string, about: string, source: string | (() => Promise<Reading<Row>>), show: (rows: Row[]) => Html) {
  async function rowsFrom(first: number): Promise<Reading<Row>> {
    if (typeof source === "string") return { at: new Date(), rows: await read<Row>(`${source} OFFSET $1 LIMIT $2`, first, pageSize + 1) };
    const { rows, at } = await source();
    return { at, rows: rows.slice(first, first + pageSize + 1) };
  }
  return async (query: URLSearchParams, path: string): Promise<Page> => {
    const page = Number(/^[1-9]\d{0,5}$/.exec(query.get("page") ?? "")?.[0] ?? 1);
    const { rows, at } = await rowsFrom((page - 1) * pageSize);
    return {
      title,
      body: html`<h1>${title}</h1><p class="note">${about} As of ${time(at)}.</p>${show(rows.slice(0, pageSize))}
        <div class="choices">${page > 1 && link(path, { page: page - 1 }, "Previous")}${rows.length > pageSize && link(path, { page: page + 1 }, "Next")}</div>`,
    };
  };
}

interface Alert {
  severity: string;
  kind: string;
  subject: string | null;
  count: string;
  summary: string;
}

const alertPages: Record<string, string> = {
  open_discrepancies: "/discrepancies",
  settlement_file_missing: "/discrepancies",
  stuck_keys: "/stuck-keys",
  authorization_rate: "/",
  slow_calls: "/",
};

export const alerts = queue<Alert>("Alerts", "Most urgent first.", sparingly("TABLE idempotency.alerts"), (rows) =>
  table(rows, {
    Severity: (row) => badge(row.severity),
    Alert: ({ kind, summary }) => {
      const page = summary.endsWith("idempotency.reviews.") ? "/reviews" : alertPages[kind];
      return page === undefined ? words(kind) : html`<a href="${page}">${words(kind)}</a>`;
    },
    About: (row) => text(row.subject),
    "Count#": (row) => count(row.count),
    Summary: (row) => row.summary.replace(/ See idempotency\.\w+\.$/, ""),
  }, "Nothing needs attention."),
);

interface Review extends ChargeId, Currency {
  review_id: number;
  kind: string;
  operation: string | null;
  amount: string | null;
  acquirer: string | null;
  since: Date;
  advice: string;
}

export const reviews = queue<Review>(
  "Reviews",
  "Oldest first. An admin closes one with idem_review_resolve and its number.",
  "SELECT *, idem_currency_exponent(currency) AS exponent FROM idempotency.reviews ORDER BY since, scope, charge_id, review_id",
  (rows) =>
    table(rows, {
      Since: (row) => time(row.since),
      Charge: chargeLink,
      Review: (row) => html`${words(row.kind)}<small class="below">${row.operation} no. ${row.review_id}</small>`,
      "Amount#": (row) => money(row.amount, row),
      Acquirer: (row) => text(row.acquirer),
      "What to do": (row) => text(row.advice),
    }, "No charge needs a review."),
);

interface Discrepancy extends ChargeId, Currency {
  kind: string;
  acquirer: string;
  acquirer_ref: string | null;
  expected: string | null;
  reported: string | null;
  our_currency: string | null;
  our_exponent: number | null;
  file: string | null;
  file_id: string | null;
  line: number | null;
  since: Date;
}

export const discrepancies = queue<Discrepancy>(
  "Discrepancies",
  "Where our books and the settlement files differ, oldest first.",
  `SELECT *, idem_currency_exponent(currency) AS exponent, idem_currency_exponent(our_currency) AS our_exponent
   FROM (SELECT *, CASE WHEN kind = 'currency_mismatch' THEN (SELECT c.currency FROM idem_charge_lookup(d.scope, d.charge_id) c)
                        ELSE currency END AS our_currency FROM idempotency.discrepancies d) d
   ORDER BY since, file_id, line, scope, charge_id, acquirer_ref`,
  (rows) =>
    table(rows, {
      Since: (row) => time(row.since),
      Kind: (row) => words(row.kind),
      Charge: chargeLink,
      Reference: (row) => html`${searchLink(row.acquirer_ref)}<small class="below">${text(row.acquirer)}</small>`,
      "Our books#": (row) => money(row.expected, { currency: row.our_currency, exponent: row.our_exponent }),
      "Their file#": (row) => money(row.reported, row),
      File: (row): Content => row.line !== null && html`${text(row.file ?? `no. ${row.file_id}`)}<small class="below">line ${row.line}</small>`,
    }, "The books agree."),
);

export interface StuckKey {
  scope: string;
  key: string;
  attempt: number;
  downstream_key: string;
  trace_id: string | null;
  abandoned_at: Date;
}

export function stuckKeyTable(rows: StuckKey[]): Html {
  return table(rows, {
    Abandoned: (row) => time(row.abandoned_at),
    Key: (row) => html`${searchLink(row.key)}<small class="below">${text(row.scope)}</small>`,
    "Attempts#": (row) => row.attempt,
    "Downstream key": (row) => searchLink(row.downstream_key),
    Trace: (row) => searchLink(row.trace_id),
  }, "No key is stuck.");
}

export const readStuckKeys = sparingly<StuckKey>(`SELECT * FROM idempotency.stuck_keys ORDER BY abandoned_at, scope, key LIMIT ${mostStuckKeys}`);

export const stuckKeys = queue<StuckKey>(
  "Stuck keys",
  `Their owners left without completing: ask the gateway about the downstream key. The oldest ${count(mostStuckKeys)} are listed.`,
  readStuckKeys,
  stuckKeyTable,
);
