-- What a team would write instead of the key functions. It does less than they do: requests are compared as
-- bytes, a duplicate blocks behind an uncommitted owner, and the ttl runs from the claim.
CREATE TABLE hand_keys (
  created_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz NOT NULL,
  locked_until timestamptz,
  token uuid,
  downstream_key uuid,
  attempt int NOT NULL DEFAULT 1,
  status int,
  scope text NOT NULL,
  key text COLLATE "C" NOT NULL,
  fingerprint bytea,
  response text COMPRESSION lz4,
  PRIMARY KEY (scope, key)
);
CREATE INDEX ON hand_keys (expires_at);

CREATE FUNCTION hand_claim(p_scope text, p_key text, p_request text, OUT outcome text, OUT token uuid,
                           OUT downstream_key uuid, OUT status int, OUT response text)
LANGUAGE plpgsql AS $$
DECLARE
  digest bytea := sha256(convert_to(p_request, 'UTF8'));
  old hand_keys;
BEGIN
  INSERT INTO hand_keys AS k (scope, key, fingerprint, token, downstream_key, locked_until, expires_at)
  VALUES (p_scope, p_key, digest, gen_random_uuid(), gen_random_uuid(), now() + interval '60 s', now() + interval '24 h')
  ON CONFLICT DO NOTHING RETURNING 'claimed', k.token, k.downstream_key INTO outcome, token, downstream_key;
  IF FOUND THEN RETURN; END IF;

  SELECT * INTO old FROM hand_keys WHERE scope = p_scope AND key = p_key;
  IF old.fingerprint <> digest THEN
    outcome := 'mismatch';
  ELSIF old.status IS NOT NULL THEN
    outcome := 'replay';
    status := old.status;
    response := old.response;
  ELSE
    UPDATE hand_keys k SET token = gen_random_uuid(), attempt = attempt + 1, locked_until = now() + interval '60 s'
    WHERE scope = p_scope AND key = p_key AND locked_until < now()
    RETURNING k.token, k.downstream_key INTO token, downstream_key;
    outcome := CASE WHEN FOUND THEN 'taken_over' ELSE 'in_progress' END;
  END IF;
END
$$;

CREATE FUNCTION hand_complete(p_scope text, p_key text, p_token uuid, p_response text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE hand_keys SET status = 200, response = p_response, locked_until = NULL
  WHERE scope = p_scope AND key = p_key AND token = p_token;
  IF NOT FOUND THEN RAISE 'the key is lost'; END IF;
END
$$;

-- The planner inlines this one.
CREATE FUNCTION hand_lookup(p_scope text, p_key text) RETURNS SETOF hand_keys LANGUAGE sql STABLE AS $$
  SELECT * FROM hand_keys WHERE scope = p_scope AND key = p_key AND expires_at > now()
$$;

-- A queue consumer needs no more than this.
CREATE TABLE hand_seen (
  expires_at timestamptz NOT NULL,
  scope text NOT NULL,
  key text COLLATE "C" NOT NULL,
  PRIMARY KEY (scope, key)
);
CREATE INDEX ON hand_seen (expires_at);

-- The business write that is being guarded, and the floor's bare commits.
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer text NOT NULL, body text NOT NULL);
CREATE TABLE bare (body text);
