// Public settlement files, from settlement/ in the folder that IDEM_SAMPLES names. The amounts are model-labelled.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { rowsOf } from "./database.js";

const folder = process.env.IDEM_SAMPLES;
const skip = !folder && "IDEM_SAMPLES is not set";

const contents = {
  adyen_batch_238_balance_transfer: "other 45433199 USD, fee -9 USD, other -45433190 USD",
  adyen_chargeback: "chargeback 100 USD, fee -180 USD, other -403 USD",
  adyen_wide_fx_negative_net: "capture 1000 INR",
  checkout_settlement_breakdown:
    "capture 5000 USD, capture 2500 USD, capture 1000 USD, fee -25 USD, fee -10 USD, fee -10 USD, fee -20 USD, " +
    "fee -30 USD, other -200 USD",
  stripe_payout_itemized:
    "capture 2500 USD, refund 1000 USD, capture 1000 USD, fee -50 USD, fee -50 USD, other 335 USD, other 2400 USD",
};

for (const [name, expected] of Object.entries(contents)) {
  test(`${name} imports with the right amounts`, { skip }, async () => {
    await rowsOf("INSERT INTO idempotency.acquirers (name, settlement_format) VALUES ($1, $2)", name, name.split("_")[0]);
    const file = readFileSync(`${folder}/settlement/${name}.csv`);
    const [{ file_id }] = await rowsOf("SELECT file_id FROM idem_settlement_import($1, $2::bytea)", name, file);
    const lines = await rowsOf("SELECT * FROM idempotency.settlement_lines WHERE file_id = $1 ORDER BY line", file_id);
    assert.equal(lines.map((line) => `${line.kind} ${line.amount} ${line.currency}`).join(", "), expected);
  });
}
