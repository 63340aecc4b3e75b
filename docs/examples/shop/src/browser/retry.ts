// Sending one request until it has an answer.

const mostTries = 10;

/** Undefined if the outcome is still unknown. The key must be kept then. */
export async function sendUntilAnswered<Body>(
  send: (attempt: number, signal: AbortSignal) => Promise<Response>,
  report: (line: string) => void,
): Promise<{ status: number; body: Body } | undefined> {
  for (let attempt = 0; attempt < mostTries; attempt++) {
    let leastPause = 0;
    try {
      const response = await send(attempt, AbortSignal.timeout(10_000));
      const { status, headers } = response;
      report(`${status} ${response.statusText}${headers.has("Idempotent-Replayed") ? ", replayed" : ""}`);
      if (status !== 409 && status !== 429 && status < 500) return { status, body: (await response.json()) as Body };
      leastPause = 1000 * (Number(headers.get("Retry-After")) || 0);
    } catch {
      report("no answer");
    }
    // Jitter keeps clients that failed together from coming back together.
    const pause = leastPause + Math.random() * Math.min(8000, 250 * 2 ** attempt);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  return undefined;
}
