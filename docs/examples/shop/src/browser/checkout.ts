// The checkout page. A key belongs to a purchase: every click, retry and reload sends the same one.
import { sendUntilAnswered } from "./retry.js";

interface Purchase {
  key: string;
  card: string;
  receipt?: string;
}

interface Answer {
  charge?: string;
  detail?: string;
}

const element = <Kind extends HTMLElement>(id: string): Kind => document.getElementById(id) as Kind;
const form = element<HTMLFormElement>("checkout");

const saved = (): Purchase | null => JSON.parse(sessionStorage.getItem("purchase") ?? "null") as Purchase | null;

function save(purchase: Purchase): Purchase {
  sessionStorage.setItem("purchase", JSON.stringify(purchase));
  return purchase;
}

async function show(status: string): Promise<void> {
  const purchase = saved();
  if (purchase) (form.elements.namedItem("card") as RadioNodeList).value = purchase.card;
  element<HTMLFieldSetElement>("cards").disabled = purchase !== null;
  element<HTMLButtonElement>("pay").disabled = purchase?.receipt !== undefined;
  element("again").hidden = purchase?.receipt === undefined;
  element("status").textContent = purchase?.receipt ?? status;
  const statement = await fetch("/statement").then((response) => response.json() as Promise<{ charges: number }>, () => null);
  if (statement) element("charges").textContent = String(statement.charges);
}

function receiptFor(status: number, { charge, detail }: Answer): string {
  if (status === 201) return `Paid. Your order is ${charge}.`;
  if (status === 202) return `We are checking ${charge} with the bank. Don't pay again.`;
  return status === 402 ? "Your card was declined." : `The order was refused: ${detail}`;
}

async function pay(purchase: Purchase, loseFirstResponse: boolean): Promise<void> {
  void show("Paying…");
  const answer = await sendUntilAnswered<Answer>(
    (attempt, signal) =>
      fetch("/purchases", {
        method: "POST",
        headers: {
          "Content-Type": "application/json",
          "Idempotency-Key": `"${purchase.key}"`,
          "Lose-Response": String(loseFirstResponse && attempt === 0),
        },
        body: JSON.stringify({ card: purchase.card }),
        signal,
        cache: "no-store", // or the browser's cache makes one request wait for another
      }),
    (line) => element("log").append(Object.assign(document.createElement("li"), { textContent: `${purchase.key.slice(0, 8)}: ${line}` })),
  );
  if (saved()?.key !== purchase.key) return;
  if (answer) save({ ...purchase, receipt: receiptFor(answer.status, answer.body) });
  await show("No answer yet. Pay again to find out: you won't be charged twice.");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  // Saved before it is sent, with the request, which must not change either.
  const purchase = saved() ?? save({ key: crypto.randomUUID(), card: String(new FormData(form).get("card")) });
  void pay(purchase, element<HTMLInputElement>("lose").checked);
});

element("again").addEventListener("click", () => {
  sessionStorage.removeItem("purchase");
  void show("");
});

const unfinished = saved();
void (unfinished && unfinished.receipt === undefined ? pay(unfinished, false) : show(""));
