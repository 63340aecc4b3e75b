// Deliveries signed by the vendors' own packages, offline.
import adyen from "@adyen/api-library";
import Stripe from "stripe";
import { rowsOf } from "./database.js";

export function fromStripe(secret, event) {
  const body = JSON.stringify(event, null, 2);
  return { headers: { "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload: body, secret }) }, body };
}

export function fromAdyen(secret, item) {
  const hmacSignature = new adyen.hmacValidator().calculateHmac(item, secret);
  const signed = { ...item, additionalData: { ...item.additionalData, hmacSignature } };
  return { headers: {}, body: JSON.stringify({ notificationItems: [{ NotificationRequestItem: signed }] }) };
}

export async function verify(scheme, secret, { headers, body, url, timestamp }) {
  const call = "SELECT idem_webhook_verify($1, $2, $3, $4::bytea, $5, to_timestamp($6)) AS verdict";
  return (await rowsOf(call, scheme, secret, headers, Buffer.from(body), url, timestamp))[0].verdict;
}

// Still valid as hex or base64.
export const otherSecret = (secret) => secret.slice(0, -2) + (secret.at(-2) === "1" ? "2" : "1") + secret.at(-1);
