// Markup in which every value is text, unless it was made here.

export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | null | undefined | false | Content[];

function render(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(render).join("");
  if (content === false) return "";
  return String(content ?? "").replace(/[&<>"']/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.map((part, index) => part + render(values[index])).join(""));
}

export function link(path: string, query: Record<string, string | number>, label: Content): Html {
  const pairs = Object.entries(query).map(([name, value]) => [name, String(value)]);
  return html`<a href="${path}?${new URLSearchParams(pairs).toString()}">${label}</a>`;
}

/** A heading that ends in # is a column of numbers. */
export function table<Row>(rows: Row[], columns: Record<string, (row: Row) => Content>, ifEmpty: string): Html {
  if (rows.length === 0) return html`<p class="card empty">${ifEmpty}</p>`;
  const kind = (heading: string): string => (heading.endsWith("#") ? "number" : "");
  const cells = Object.entries(columns);
  return html`<div class="card scroll"><table>
    <thead><tr>${cells.map(([heading]) => html`<th class="${kind(heading)}">${heading.replace("#", "")}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells.map(([heading, cell]) => html`<td class="${kind(heading)}">${cell(row)}</td>`)}</tr>`)}</tbody>
  </table></div>`;
}

export interface Page {
  title: string;
  body: Content;
  status?: number;
  redirect?: string;
}

const sections = {
  "/": "Overview",
  "/alerts": "Alerts",
  "/reviews": "Reviews",
  "/discrepancies": "Discrepancies",
  "/stuck-keys": "Stuck keys",
};

export function layout(page: Page, url: URL): string {
  const tabs = Object.entries(sections).map(
    ([path, name]) => html`<a href="${path}" aria-current="${path === url.pathname ? "page" : "false"}">${name}</a>`,
  );
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${page.title} · Payments support</title>
  <link rel="stylesheet" href="/style.css"><link rel="icon" href="data:,">
</head>
<body>
  <header>
    <strong>Payments support</strong>
    <nav>${tabs}</nav>
    <form action="/search" role="search">
      <input type="search" name="id" dir="auto" required value="${url.searchParams.get("id")}" aria-label="Search by any id"
             placeholder="Charge, key, trace or acquirer reference">
    </form>
  </header>
  <main>${page.body}</main>
  <footer>Read-only. Times are UTC.</footer>
</body>
</html>`.markup;
}
