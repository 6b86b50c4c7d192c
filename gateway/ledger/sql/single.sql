-- Single statements, outside the group commit.

-- name: renew_leases
-- A lease that has lapsed is not revived. A row that is being decided on waits for the next round.
WITH held AS (
    SELECT c.id FROM unnest($1::text[], $2::text[]) w (id, sender)
    JOIN calls c USING (id, sender)
    WHERE c.state = 'running' AND c.due_at > tiergate_now()
      -- A sender must not outlive a renewal that a crash took back.
      AND {durably} IS NOT NULL
    FOR UPDATE OF c SKIP LOCKED
)
UPDATE calls SET due_at = tiergate_now() + make_interval(secs => $3)
WHERE id IN (SELECT id FROM held)
RETURNING sender;

-- name: due_calls
-- Only candidates: each is looked at again under the ledger's locks.
SELECT document FROM calls WHERE due_at <= tiergate_now()
ORDER BY due_at, id LIMIT $1 FOR UPDATE SKIP LOCKED;

-- name: answered_calls
-- A local call that is approved has news too: its host may proceed. A large result that
-- is still on its way, with $2 in its place, is waited for.
SELECT id FROM calls
WHERE id = ANY ($1::text[])
  AND (state IN ('done', 'open', 'unknown') OR (state = 'approved' AND due_at > tiergate_now()))
  AND NOT coalesce(
      octet_length(result) = length($2) AND result = $2
      AND updated_at > tiergate_now() - interval '30 seconds', false
  );

-- name: call_arguments
SELECT arguments, context FROM calls WHERE id = $1;

-- name: stops_of_lookups
-- What is switched off of the project, the agent $2, the run $3 and the tools $4. Two may be null.
SELECT kind, name FROM switches
WHERE project = $1
  AND (kind = 'project' OR (kind, name) = ('agent', $2) OR (kind = 'tool' AND name = ANY ($4)))
UNION ALL
SELECT 'run', id FROM runs WHERE (project, id) = ($1, $3) AND state = 'killed';

-- name: call_document
SELECT document FROM calls WHERE id = $1;

-- name: call_result
SELECT result FROM calls WHERE id = $1;

-- name: store_result
UPDATE calls SET result = $3 WHERE id = $1 AND octet_length(result) = length($2) AND result = $2;

-- name: due_runs
SELECT project, id, agent FROM runs WHERE due_at <= tiergate_now()
ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED;

-- name: waiting_calls_of_run
SELECT document FROM calls
WHERE (project, run_id) = ($1, $2) AND state IN ('held', 'approved', 'open');

-- name: stops_of_calls
-- Rows are (call id, tool, 'run' and the run, or a switch's kind and its reason).
SELECT c.id, c.tool, stop.kind, stop.detail
FROM unnest($1::text[], $2::text[]) w (id, resumed_in)
JOIN calls c USING (id)
CROSS JOIN LATERAL (
    SELECT 'run', r.document FROM runs r
    WHERE r.project = c.project AND r.id IN (c.run_id, w.resumed_in) AND r.state = 'killed'
    UNION ALL
    SELECT s.kind, s.reason FROM switches s
    WHERE s.project = c.project
      AND (s.kind, s.name) IN (('project', c.project), ('agent', c.agent), ('tool', c.tool))
) stop (kind, detail);

-- name: webhooks_with_mail
SELECT id FROM webhooks w
WHERE NOT gone
  AND (sent_this_minute < max_per_minute OR minute_ends_at <= tiergate_now())
  AND (paused_until IS NULL OR paused_until <= tiergate_now())
  AND EXISTS (
      SELECT FROM outbox o WHERE webhook_id = w.id AND due_at <= tiergate_now()
        AND NOT EXISTS (
            SELECT FROM outbox earlier
            WHERE (earlier.webhook_id, earlier.thread) = (w.id, o.thread) AND earlier.id < o.id
        )
  );

-- name: backlog
-- Rows are (an escalation's kind or 'outbox', how many wait, the age of the oldest).
SELECT kind, count(*), date_part('epoch', tiergate_now() - min(created_at))
FROM escalations WHERE state = 'pending' GROUP BY kind
UNION ALL
SELECT 'outbox', count(*), date_part('epoch', tiergate_now() - min(created_at)) FROM outbox
-- An event can slip in just as its webhook is removed.
WHERE webhook_id IN (SELECT id FROM webhooks WHERE NOT gone);

-- name: write_nothing
-- A server that has become read-only refuses it.
DELETE FROM calls WHERE false;
