-- What replicas share about upstreams: sessions, questions, pins, accounts and subscriptions.

-- name: use_session
UPDATE mcp_sessions SET used_at = tiergate_now() WHERE key = $1 RETURNING session, is_untold;

-- name: open_session
-- Gives the one that stands: another replica's, if that came first and $6 is false.
INSERT INTO mcp_sessions AS s (key, server, project, run_id, session) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (key) DO UPDATE
SET used_at = tiergate_now(), session = CASE WHEN $6 THEN $5 ELSE coalesce(s.session, $5) END,
    is_untold = $6 OR s.session IS NULL OR s.is_untold
RETURNING session, is_untold;

-- name: tell_of_lost_session
UPDATE mcp_sessions SET is_untold = false WHERE key = $1 AND is_untold RETURNING key;

-- name: lose_session
UPDATE mcp_sessions SET session = NULL WHERE (key, session) = ($1, $2);

-- name: standing_sessions
SELECT session FROM mcp_sessions WHERE key = ANY ($1::text[]);

-- name: end_sessions
-- Those of ended runs, and those unused for $1 seconds, unless a call of the run is still to come.
WITH due AS (
    SELECT key, session FROM mcp_sessions s
    WHERE session IS NOT NULL
      AND (
          used_at < tiergate_now() - make_interval(secs => $1)
          OR (SELECT state FROM runs r WHERE (r.project, r.id) = (s.project, s.run_id))
              IN ('closed', 'killed')
      )
      AND NOT EXISTS (
          SELECT FROM calls c
          WHERE (c.project, c.run_id) = (s.project, s.run_id) AND c.due_at IS NOT NULL
            AND c.state IN ('held', 'approved', 'running')
      )
    LIMIT 200 FOR UPDATE SKIP LOCKED
)
UPDATE mcp_sessions s SET session = NULL FROM due WHERE s.key = due.key
RETURNING s.project, s.server, due.session;

-- name: retire_upstream_rows
-- $1 is the days that an ended session is remembered for.
WITH sessions AS (
    DELETE FROM mcp_sessions
    WHERE session IS NULL AND used_at < tiergate_now() - $1 * interval '1 day'
), subscribed AS (
    DELETE FROM subscriptions WHERE used_at < tiergate_now() - interval '1 day'
)
DELETE FROM questions q
WHERE NOT EXISTS (SELECT FROM calls c WHERE c.id = q.call_id AND c.state = 'running');

-- name: put_question
INSERT INTO questions (call_id, id, asked) VALUES ($1, $2, $3)
ON CONFLICT (call_id) DO UPDATE SET id = $2, asked = $3, answers = NULL WHERE questions.id <> $2;

-- name: open_question
SELECT q.id, q.asked FROM questions q JOIN calls c ON c.id = q.call_id
WHERE q.call_id = $1 AND q.answers IS NULL AND c.state = 'running';

-- name: answer_question
UPDATE questions SET answers = $3 WHERE (call_id, id) = ($1, $2) AND answers IS NULL;

-- name: answers_to_question
SELECT answers FROM questions WHERE (call_id, id) = ($1, $2) AND answers IS NOT NULL;

-- name: drop_question
DELETE FROM questions WHERE (call_id, id) = ($1, $2);

-- name: due_pins
SELECT project, array_agg(tool) FROM pins WHERE due_at <= tiergate_now() GROUP BY project;

-- name: claim_pins
WITH due AS (
    SELECT tool FROM pins WHERE project = $1 AND tool = ANY ($2::text[]) AND due_at <= tiergate_now()
    FOR UPDATE SKIP LOCKED
)
UPDATE pins SET due_at = tiergate_now() + make_interval(secs => $3)
WHERE project = $1 AND tool IN (SELECT tool FROM due)
RETURNING tool;

-- name: account_tokens
SELECT sealed_tokens, coalesce(renew_at <= tiergate_now(), false) FROM accounts WHERE id = $1;

-- name: claim_refresh
-- Only of the tokens $2, so that none is used twice. As in `read`, a crash must not take it back.
UPDATE accounts SET claimed_until = tiergate_now() + make_interval(secs => $3)
WHERE (id, sealed_tokens) = ($1, $2) AND coalesce(claimed_until <= tiergate_now(), true)
  AND {durably} IS NOT NULL
RETURNING id;

-- name: release_refresh
UPDATE accounts SET claimed_until = NULL WHERE (id, sealed_tokens) = ($1, $2);

-- name: store_refresh
UPDATE accounts
SET sealed_tokens = $3, claimed_until = NULL, renew_at = tiergate_now() + make_interval(secs => $4)
WHERE (id, sealed_tokens) = ($1, $2)
  AND {durably} IS NOT NULL;

-- name: drop_account
DELETE FROM accounts WHERE (id, sealed_tokens) = ($1, $2);

-- name: oauth_client
SELECT sealed FROM oauth_clients WHERE key = $1 AND created_at > tiergate_now() - $2 * interval '1 day';

-- name: keep_oauth_client
INSERT INTO oauth_clients (key, sealed) VALUES ($1, $2)
ON CONFLICT (key) DO UPDATE SET sealed = $2, created_at = tiergate_now();

-- name: subscribe
INSERT INTO subscriptions (client, key, uri)
SELECT $1, $2, $3 WHERE (SELECT count(*) FROM subscriptions WHERE client = $1 AND key <> $2) < $4
ON CONFLICT (client, key) DO UPDATE SET used_at = tiergate_now()
RETURNING key;

-- name: unsubscribe
DELETE FROM subscriptions WHERE (client, key) = ($1, $2);

-- name: use_subscriptions
UPDATE subscriptions SET used_at = tiergate_now() WHERE client = $1 RETURNING uri;
