// How the acquirers and the keys are doing.
import { lineChart, shareBar } from "./charts.js";
import { read } from "./database.js";
import { badge, count, duration, percent, text, time } from "./format.js";
import { html, link, type Html, type Page } from "./html.js";

type Measure = "authorization_rate" | "p50" | "p95" | "p99" | "retry_rate" | "failure_rate";
type Step = Record<Measure, number | null> & { acquirer: string; until: Date };

interface Breaker {
  acquirer: string;
  state: string;
  forced: boolean;
  changed_at: Date | null;
  recent_calls: string;
  recent_failures: string;
}

type KeyStats = Record<"claims" | "claimed" | "replay" | "in_progress" | "mismatch" | "taken_over", string> & {
  collision_rate: number | null;
  counting_since: Date | null;
};

const periods = ["1 hour", "24 hours", "7 days"];

function acquirerCard(breaker: Breaker, steps: Step[], period: string): Html {
  const times = steps.map(({ until }) => until.toISOString().slice(period === "1 hour" ? 11 : 5, 16).replace("T", " "));
  const series = (names: Record<string, Measure>) =>
    Object.entries(names).map(([name, measure]) => ({ name, values: steps.map((step) => step[measure]) }));
  // From zero, a fall of two points would not show.
  const lowestRate = Math.floor(10 * Math.min(0.9, ...steps.map((step) => step.authorization_rate ?? 1))) / 10;
  const failed = Number(breaker.recent_failures);
  return html`<section class="card acquirer">
    <div>
      <h3>${text(breaker.acquirer)}</h3>
      <p>Breaker ${badge(breaker.state)}</p>
      <p class="note">${breaker.forced ? "Forced by an operator" : breaker.changed_at && html`Since ${time(breaker.changed_at)}`}</p>
      ${shareBar("Calls in the breaker's window", { good: Number(breaker.recent_calls) - failed, failed }, count)}
    </div>
    ${lineChart("Authorization rate", times, series({ approved: "authorization_rate" }), percent, 1, lowestRate)}
    ${lineChart("Latency", times, series({ p50: "p50", p95: "p95", p99: "p99" }), duration, 0.01)}
    ${lineChart("Retries", times, series({ retries: "retry_rate", failures: "failure_rate" }), percent, 0.1)}
  </section>`;
}

function keysCard(keys: KeyStats): Html {
  const parts = {
    new: keys.claimed,
    replayed: keys.replay,
    "in progress": keys.in_progress,
    "taken over": keys.taken_over,
    "another request": keys.mismatch,
  };
  return html`<section class="card keys">
    <div><h3>Key collisions</h3><p class="figure">${percent(keys.collision_rate ?? 0)}</p></div>
    <div>
      <p class="note">The share of ${count(keys.claims)} claims that met an existing key${keys.counting_since && html`, since ${time(keys.counting_since)}`}</p>
      ${shareBar("Key collisions", Object.fromEntries(Object.entries(parts).map(([name, value]) => [name, Number(value)])), count)}
    </div>
  </section>`;
}

export async function overview(query: URLSearchParams): Promise<Page> {
  const period = periods.find((name) => name === query.get("period")) ?? "24 hours";
  const [steps, breakers, keys] = await Promise.all([
    read<Step>(
      `SELECT *, date_part('epoch', latency_p50) AS p50, date_part('epoch', latency_p95) AS p95,
              date_part('epoch', latency_p99) AS p99 FROM idem_acquirer_history($1)`,
      period,
    ),
    read<Breaker>(
      `SELECT acquirer, state, forced, changed_at, recent_calls, recent_failures
       FROM idempotency.breakers JOIN idempotency.acquirers ON name = acquirer ORDER BY priority, name`,
    ),
    read<KeyStats>("TABLE idempotency.key_stats"),
  ]);
  const choices = periods.map((name) => (name === period ? html`<b>${name}</b>` : link("/", { period: name }, name)));
  const cards = breakers.map((breaker) => acquirerCard(breaker, steps.filter((step) => step.acquirer === breaker.acquirer), period));
  return {
    title: "Overview",
    body: html`<div class="heading"><h1>Overview</h1><div class="choices">${choices}</div></div>
      ${keys.map(keysCard)}
      ${cards.length > 0 ? cards : html`<p class="card empty">No acquirer is set up.</p>`}
      <p class="note">Each point is from a sample of up to 500 calls. The figures above a chart are its last point.</p>`,
  };
}
