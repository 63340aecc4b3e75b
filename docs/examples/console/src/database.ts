// Reading, and nothing else, whatever the role may do.
import pg from "pg";

// Without DATABASE_URL, the usual PG variables apply.
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 4, connectionTimeoutMillis: 10_000 });
pool.on("error", (error) => console.error("an idle connection failed:", error.message));

// For each transaction, so that it holds behind a pooler too.
const begin = `BEGIN READ ONLY; SET LOCAL statement_timeout = '20s'; SET LOCAL DateStyle = ISO; SET LOCAL jit = off;
  SELECT pg_catalog.set_config('search_path', extnamespace::pg_catalog.regnamespace::pg_catalog.text, true)
  FROM pg_catalog.pg_extension WHERE extname = 'idempotency'`;

export async function read<Row extends object>(text: string, ...values: unknown[]): Promise<Row[]> {
  const client = await pool.connect();
  // The query fails too, and says why.
  const ignore = (): void => {};
  client.on("error", ignore);
  try {
    await client.query(begin);
    const { rows } = await client.query(text, values);
    await client.query("ROLLBACK");
    client.off("error", ignore).release();
    return rows as Row[];
  } catch (error) {
    client.release(true);
    throw error;
  }
}

export interface Reading<Row> {
  rows: Row[];
  at: Date;
}

/** For a query that reads a whole table. An answer is reused for 50 times as long as it took, up to 5 minutes. */
export function sparingly<Row extends object>(text: string): () => Promise<Reading<Row>> {
  let reading: Promise<Reading<Row>> | undefined;
  let goodUntil = 0;
  async function refresh(): Promise<Reading<Row>> {
    const [at, start] = [new Date(), performance.now()];
    goodUntil = Infinity;
    try {
      const rows = await read<Row>(text);
      goodUntil = performance.now() + Math.min(50 * (performance.now() - start), 300_000);
      return { rows, at };
    } catch (error) {
      goodUntil = 0;
      throw error;
    }
  }
  return () => (reading && performance.now() < goodUntil ? reading : (reading = refresh()));
}

/** What to tell the user about a failed read. */
export function explain(error: unknown): { status: number; message: string } {
  const { code = "", message } = error as { code?: string; message: string };
  if (code.startsWith("22")) return { status: 400, message };
  if (code === "42501") return { status: 500, message: `${message}. Run SELECT idem_grant('the role', 'support').` };
  if (/^(3F000|42P01|42883)$/.test(code)) return { status: 500, message: `${message}. Is the extension installed in this database?` };
  return { status: 503, message: `The database did not answer: ${message || code}` };
}
