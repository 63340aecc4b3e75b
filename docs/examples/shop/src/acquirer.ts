// A simulated acquirer. It does not deduplicate, so every send that reaches it is a charge.
import { setTimeout as sleep } from "node:timers/promises";

export const cards = ["approved", "slow", "declined", "timeout"];

export interface Answer {
  result: "approved" | "declined" | "not_found" | "not_sent" | "unknown";
  reference?: string;
}

const books: { shopper: string; providerKey: string; answer: Answer }[] = [];

export async function send(providerKey: string, card: string, shopper: string): Promise<Answer> {
  const answer: Answer = { result: card === "declined" ? "declined" : "approved", reference: `bank-${books.length + 1}` };
  books.push({ shopper, providerKey, answer });
  await sleep(card === "slow" ? 3000 : 400);
  if (card === "timeout") throw new Error("the acquirer timed out");
  return answer;
}

export async function find(providerKey: string): Promise<Answer> {
  return books.find((entry) => entry.providerKey === providerKey)?.answer ?? { result: "not_found" };
}

export function timesCharged(shopper: string): number {
  return books.filter((entry) => entry.shopper === shopper && entry.answer.result === "approved").length;
}
