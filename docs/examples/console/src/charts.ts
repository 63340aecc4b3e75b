// Charts as SVG, drawn on the server.
import { html, type Html } from "./html.js";

export interface Series {
  name: string;
  /** A null is a gap. */
  values: (number | null)[];
}

const [width, height, left, right, top, bottom] = [340, 130, 46, 10, 8, 20];

function roundedUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** The axis starts at `lowest`, and reaches `least` or more. */
export function lineChart(title: string, times: string[], series: Series[], show: (value: number) => string, least: number, lowest = 0): Html {
  const highest = roundedUp(Math.max(least, ...series.flatMap(({ values }) => values.map((value) => value ?? 0))));
  const x = (index: number): string => (left + (index * (width - left - right)) / (times.length - 1)).toFixed(1);
  const y = (value: number): string => (top + ((highest - value) / (highest - lowest)) * (height - top - bottom)).toFixed(1);

  const grid = [lowest, (lowest + highest) / 2, highest].map(
    (value) => html`<line x1="${left}" x2="${width - right}" y1="${y(value)}" y2="${y(value)}"/>
                    <text x="${left - 6}" y="${y(value)}" dy="3" text-anchor="end">${show(value)}</text>`,
  );
  const ticks = Object.entries({ start: 0, middle: times.length >> 1, end: times.length - 1 }).map(
    ([anchor, index]) => html`<text x="${x(index)}" y="${height - 4}" text-anchor="${anchor}">${times[index]}</text>`,
  );
  const lines = series.map(({ name, values }, place) => {
    const path = values.map((value, index) => (value === null ? "" : `${values[index - 1] == null ? "M" : "L"}${x(index)} ${y(value)}`));
    const points = values.map(
      (value, index) =>
        value !== null && html`<circle cx="${x(index)}" cy="${y(value)}" r="1.8"><title>${name} ${show(value)} at ${times[index]}</title></circle>`,
    );
    return html`<g class="series s${place}"><path d="${path.join("")}"/>${points}</g>`;
  });
  const legend = series.map(({ name, values }, place) => {
    const latest = values.at(-1);
    return html`<span class="key s${place}">${name} <b>${latest == null ? "–" : show(latest)}</b></span>`;
  });
  return html`<figure><figcaption>${title}</figcaption><div class="legend">${legend}</div>
    <svg viewBox="0 0 ${width} ${height}" role="img" aria-label="${title}">${grid}${ticks}${lines}</svg></figure>`;
}

/** One bar, divided in proportion to the values. */
export function shareBar(title: string, parts: Record<string, number>, show: (value: number) => string): Html {
  const total = Object.values(parts).reduce((sum, value) => sum + value, 0) || 1;
  let start = 0;
  const pieces = Object.entries(parts).map(([name, value], place) => {
    const piece = html`<rect class="s${place}" x="${(100 * start) / total}%" width="${(100 * value) / total}%" height="100%">
      <title>${name} ${show(value)}</title></rect>`;
    start += value;
    return piece;
  });
  const legend = Object.entries(parts).map(([name, value], place) => html`<span class="key s${place}">${name} <b>${show(value)}</b></span>`);
  return html`<svg class="bar" role="img" aria-label="${title}">${pieces}</svg><div class="legend">${legend}</div>`;
}
