/** An answer of the middleware's own, which is sent as application/problem+json. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly title: string,
    detail: string,
  ) {
    super(detail);
  }

  body(documentation = "about:blank"): Buffer {
    const { status, title, message: detail } = this;
    return Buffer.from(JSON.stringify({ type: documentation, title, status, detail }));
  }
}

export const problems = {
  missingKey: () =>
    new Problem(400, "Idempotency-Key is missing", "Send a new key for each operation, and the same one to retry it."),
  invalidKey: () =>
    new Problem(400, "Idempotency-Key is invalid", "Send one key of 1 to 255 printable ASCII characters, quoted or bare."),
  inProgress: () =>
    new Problem(409, "The first request with this Idempotency-Key is still running", "Retry after Retry-After seconds."),
  notStored: (status: number) =>
    new Problem(410, "The response was too large to keep", `The request was processed, with status ${status}.`),
  tooLarge: (detail: string) => new Problem(413, "The request is too large", detail),
  unreadBody: () =>
    new Problem(415, "The request's body was not read", "This route has no parser for that Content-Type."),
  mismatch: () =>
    new Problem(422, "Idempotency-Key was used for another request", "The method, path or body differs. Use a new key."),
  outcomeUnknown: () =>
    new Problem(500, "The outcome is unknown", "An earlier request with this key was cut off, and may have taken effect."),
};
