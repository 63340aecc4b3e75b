// A new database with the extension on the sandbox's server, for one test file.
import { after } from "node:test";
import pg from "pg";

if (!process.env.IDEM_SANDBOX) throw new Error("Run this through make test, which starts a throwaway server.");

export const database = `node_${process.pid}`;
const admin = new pg.Client();
await admin.connect();
await admin.query(`CREATE DATABASE ${database}`);
await admin.end();

export const pool = new pg.Pool({ database });
await pool.query("CREATE EXTENSION idempotency");
after(() => pool.end());

export const rowsOf = async (text, ...values) => (await pool.query(text, values)).rows;

// A new role that has one access level.
export async function roleWith(level) {
  const role = `${database}_${level}`;
  await pool.query(`CREATE ROLE ${role} LOGIN; SELECT idem_grant('${role}', '${level}')`);
  return role;
}

export async function poolAs(level) {
  const limited = new pg.Pool({ database, user: await roleWith(level) });
  after(() => limited.end());
  return limited;
}
