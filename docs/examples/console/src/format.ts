// Values as people read them.
import { html, link, type Content, type Html } from "./html.js";

/** Isolated, so that right-to-left text can't reorder what is around it. */
export const text = (value: string | null | undefined): Content => value != null && html`<bdi>${value}</bdi>`;

export const words = (name: string): string => name.replaceAll("_", " ");

export const count = (value: string | number): string => Number(value).toLocaleString("en");

export const percent = (share: number): string => `${Number((share * 100).toFixed(1))}%`;

export const duration = (seconds: number): string =>
  seconds >= 1 ? `${Number(seconds.toPrecision(3))} s` : `${Number((seconds * 1000).toPrecision(3))} ms`;

export function time(at: Date | null, precise = false): Content {
  return at && html`<time>${at.toISOString().slice(0, precise ? 23 : 19).replace("T", " ")}</time>`;
}

export interface Currency {
  currency: string | null;
  /** ISO 4217's, from the database. The locale data's differs for some currencies. */
  exponent: number | null;
}

export function money(minorUnits: string | number | null | undefined, { currency, exponent }: Currency): Content {
  if (minorUnits == null) return null;
  const sign = String(minorUnits).startsWith("-") ? "-" : "";
  const digits = String(minorUnits).slice(sign.length).padStart((exponent ?? 0) + 1, "0");
  const point = digits.length - (exponent ?? 0);
  const amount = sign + BigInt(digits.slice(0, point)).toLocaleString("en") + (exponent ? `.${digits.slice(point)}` : "");
  return html`<span class="money">${amount} <small>${exponent === null && "minor units "}${text(currency)}</small></span>`;
}

const tones: [string, RegExp][] = [
  ["bad", /^(page|open|declined|disputed|charged_back|conflict|invalid|dispute_lost|\w+_failed)$/],
  ["good", /^(closed|approved|authorized|captured|settled|dispute_won)$/],
  ["warn", /^(ticket|half_open|unknown|not_sent|deferred|action_required|needs_review|outcome_unknown|\w*pending|\w+_requested)$/],
];

export function badge(name: string): Html {
  return html`<span class="badge ${tones.find(([, names]) => names.test(name))?.[0]}">${words(name)}</span>`;
}

export interface ChargeId {
  scope: string | null;
  charge_id: string | null;
}

export function chargeLink({ scope, charge_id: charge }: ChargeId): Content {
  return scope !== null && charge !== null && html`${link("/charge", { scope, charge }, text(charge))}<small class="below">${text(scope)}</small>`;
}

export const searchLink = (id: string | null): Content => id !== null && link("/search", { id }, text(id));
