// The steps of idem_trace.
import { badge, duration, money, text, time, words, type ChargeId, type Currency } from "./format.js";
import { html, table, type Content, type Html } from "./html.js";

export interface Step extends ChargeId {
  at: Date;
  kind: string;
  summary: string;
  details: Record<string, string | undefined> | null;
  /** As text, because JavaScript would round a large number in a user's JSON. */
  all_details: string | null;
  seconds: number | null;
  /** Of the currency in the details, which a fact has if it is not in the charge's. */
  exponent: number | null;
}

export const traceQuery = `
  SELECT *, jsonb_pretty(details) AS all_details, idem_currency_exponent(details ->> 'currency') AS exponent,
         CASE WHEN charge_id IS NOT NULL AND kind = 'attempt' THEN date_part('epoch', (details ->> 'latency')::interval) END AS seconds
  FROM idem_trace($1, $2)`;

const aside = (value: string | undefined): Content => value && html`· ${text(value)}`;

// The summary has minor units, so a step with an amount is put into words here. A note's details are the user's.
function describe({ kind, summary, details, charge_id: charge, seconds, exponent }: Step, currency: Currency): Content {
  if (charge === null || details === null) return text(summary);
  if (kind === "attempt") {
    return html`${details.action} ${details.kind} at ${text(details.acquirer)} ${badge(details.result ?? "not finished")}
      <small>${seconds !== null && duration(seconds)} ${aside(details.response_code && `code ${details.response_code}`)}</small>`;
  }
  if (details.event === undefined) return text(summary);
  const own = details.currency === undefined ? currency : { currency: details.currency, exponent };
  return html`${words(details.event)} ${money(details.amount, own)} <small>${aside(details.ref)}</small>
    ${details.outcome !== "applied" && badge(details.outcome ?? "")}`;
}

export function timeline(steps: Step[], currency: Currency): Html {
  return table(steps, {
    Time: (step) => time(step.at, true),
    Source: (step) => text(step.kind),
    Step: (step) =>
      step.all_details === null
        ? describe(step, currency)
        : html`<details><summary>${describe(step, currency)}</summary><pre>${step.all_details}</pre></details>`,
    "State after": (step) => step.charge_id !== null && step.details?.state !== undefined && badge(step.details.state),
  }, "Nothing has happened yet.");
}
