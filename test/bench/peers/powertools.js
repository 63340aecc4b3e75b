// AWS Powertools on the Redis that run.sh starts. Gives `work` as a function of a key and a body.
export async function powertools(work, { compareBodies = true } = {}) {
  const { IdempotencyConfig, makeIdempotent } = await import("@aws-lambda-powertools/idempotency");
  const { CachePersistenceLayer } = await import("@aws-lambda-powertools/idempotency/cache");
  const { createClient } = await import("@redis/client");
  const client = await createClient({ socket: { path: process.env.REDIS_SOCKET } }).connect();
  const config = new IdempotencyConfig({ eventKeyJmesPath: "key", payloadValidationJmesPath: compareBodies ? "body" : undefined });
  config.registerLambdaContext({ getRemainingTimeInMillis: () => 60_000 });
  const guarded = makeIdempotent(work, { persistenceStore: new CachePersistenceLayer({ client }), config });
  return (key, body) => guarded({ key, body });
}
