// Whatever has an id: charges, steps that have no charge, or a stuck key.
import { read } from "./database.js";
import { badge, chargeLink, money, text, time, type Currency } from "./format.js";
import { html, table, type Page } from "./html.js";
import { readStuckKeys, stuckKeyTable } from "./queues.js";
import { timeline, traceQuery, type Step } from "./timeline.js";

interface Match extends Currency {
  scope: string;
  charge_id: string;
  state: string | null;
  amount: string | null;
  created_at: Date | null;
}

const mostShown = 100;

export async function search(query: URLSearchParams): Promise<Page> {
  const id = query.get("id") ?? "";
  const title = `Search for ${id}`;
  const heading = html`<h1>Search for ${text(id)}</h1>`;
  const charges = await read<Match>(
    `SELECT scope, charge_id, CASE WHEN purged THEN 'purged' ELSE state END AS state, amount,
            currency, idem_currency_exponent(currency) AS exponent, created_at
     FROM (SELECT scope, charge_id, bool_or(kind = 'purged') AS purged FROM idem_trace($1)
           WHERE charge_id IS NOT NULL GROUP BY 1, 2 ORDER BY max(at) DESC LIMIT $2) found
     LEFT JOIN idem_charge_lookup(scope, charge_id) ON true ORDER BY created_at DESC`,
    id,
    mostShown + 1,
  );
  const [first] = charges;
  if (first && charges.length === 1) {
    return { title, body: null, redirect: `/charge?${new URLSearchParams({ scope: first.scope, charge: first.charge_id })}` };
  }
  if (first) {
    const list = table(charges.slice(0, mostShown), {
      Created: (row) => time(row.created_at),
      Charge: chargeLink,
      State: (row) => badge(row.state ?? "not created yet"),
      "Amount#": (row) => money(row.amount, row),
    }, "");
    return { title, body: [heading, list, charges.length > mostShown && html`<p class="note">More charges match. Try a narrower id.</p>`] };
  }

  const [steps, stuck] = await Promise.all([read<Step>(traceQuery, id, null), readStuckKeys()]);
  const hasId = (name: string | null): boolean => name === id || name === id.trim();
  const keys = stuck.rows.filter((row) => [row.key, row.downstream_key, row.trace_id].some(hasId)).slice(0, mostShown);
  return {
    title,
    status: steps.length + keys.length > 0 ? 200 : 404,
    body: html`${heading}<p class="card empty">No charge has this id. A search needs the whole id, in its own letter case.
      A key that has no charge is found only if it is stuck.</p>
      ${keys.length > 0 && html`<h2>Stuck keys</h2>${stuckKeyTable(keys)}`}
      ${steps.length > 0 && html`<h2>Steps with no charge</h2>${timeline(steps, { currency: null, exponent: null })}`}`,
  };
}
