// One charge: its state, amounts, operations and story.
import { read } from "./database.js";
import { badge, money, searchLink, text, time, type Currency } from "./format.js";
import { html, table, type Content, type Html, type Page } from "./html.js";
import { timeline, traceQuery, type Step } from "./timeline.js";

const amounts = {
  amount: "Amount",
  authorized: "Authorized",
  captured: "Captured",
  refunded: "Refunded",
  refund_pending: "Refund pending",
  disputed: "Disputed",
  settled: "Settled",
};

interface Charge extends Currency, Record<keyof typeof amounts, string | null> {
  state: string;
  needs_review: boolean;
  outcome_unknown: boolean;
  card_brand: string | null;
  country: string | null;
  trace_id: string | null;
  created_at: Date;
  all_metadata: string | null;
}

interface Operation extends Currency {
  kind: string;
  ref: string | null;
  status: string;
  amount: string | null;
  acquirer: string | null;
  acquirer_ref: string | null;
  provider_key: string | null;
  surplus: boolean;
}

function terms(pairs: Record<string, Content>): Html[] {
  return Object.entries(pairs).flatMap(([name, value]) => (value ? html`<div><dt>${name}</dt><dd>${value}</dd></div>` : []));
}

function summary(charge: Charge, scope: string): Html {
  const totals = Object.entries(amounts).map(([column, name]) => [name, money(charge[column as keyof typeof amounts], charge)]);
  return html`<section class="card"><dl class="amounts">${terms(Object.fromEntries(totals))}</dl>
    <dl>${terms({
      Scope: text(scope),
      Created: time(charge.created_at),
      Card: text(charge.card_brand),
      Country: text(charge.country),
      Trace: searchLink(charge.trace_id),
      Metadata: text(charge.all_metadata),
    })}</dl></section>`;
}

// A purged charge keeps its totals in the table, but has no lookup.
async function remainsOf(scope: string, id: string): Promise<Charge | undefined> {
  const [remains] = await read<Charge>("SELECT * FROM idempotency.charges WHERE scope = $1 AND charge_id = $2", scope, id);
  const [currency] = await read<Pick<Currency, "exponent">>("SELECT idem_currency_exponent($1) AS exponent", remains?.currency);
  return remains && { ...remains, ...currency };
}

export async function charge(query: URLSearchParams): Promise<Page> {
  const [scope, id] = [query.get("scope") ?? "", query.get("charge") ?? ""];
  const [[live], operations, trace] = await Promise.all([
    read<Charge>(
      "SELECT *, idem_currency_exponent(currency) AS exponent, metadata::text AS all_metadata FROM idem_charge_lookup($1, $2)",
      scope,
      id,
    ),
    read<Operation>("SELECT *, idem_currency_exponent(currency) AS exponent FROM idem_charge_operations($1, $2)", scope, id),
    read<Step>(traceQuery, id, scope),
  ]);
  const steps = trace.filter((step) => step.charge_id === null || step.charge_id === id);
  const title = `Charge ${id}`;
  const purged = steps.some((step) => step.charge_id === id && step.kind === "purged");
  const found = purged ? await remainsOf(scope, id) : live;
  if (!found && !steps.some((step) => step.charge_id === id)) {
    return { title, status: 404, body: html`<p class="card empty">There is no charge ${text(id)} in ${text(scope)}.</p>` };
  }
  const currency = found ?? { currency: null, exponent: null };
  return {
    title,
    body: html`<h1>Charge ${text(id)} ${badge(found?.state ?? "not created yet")}
        ${purged && badge("purged")} ${found?.needs_review && badge("needs_review")} ${found?.outcome_unknown && badge("outcome_unknown")}</h1>
      ${found && summary(found, scope)}
      <h2>Operations</h2>
      ${table(operations, {
        Operation: (row) => html`${row.kind} <small>${text(row.ref)}</small> ${row.surplus && badge("surplus")}`,
        Status: (row) => badge(row.status),
        "Amount#": (row) => money(row.amount, row),
        Acquirer: (row) => text(row.acquirer),
        "Their reference": (row) => text(row.acquirer_ref),
        "Our reference": (row) => row.provider_key,
      }, purged ? "They were purged with its history." : "None.")}
      <h2>Timeline</h2>
      ${timeline(steps, currency)}`,
  };
}
