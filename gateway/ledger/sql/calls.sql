-- Single statements about calls, outside the group commit.

-- name: renew_leases
-- A lease that has lapsed is not revived. A row that is being decided on waits for the next round.
WITH held AS (
    SELECT c.id FROM unnest($1::text[], $2::text[]) w (id, sender)
    JOIN calls c USING (id, sender)
    WHERE c.state = 'running' AND c.due_at > tiergate_now()
    FOR UPDATE OF c SKIP LOCKED
)
UPDATE calls SET due_at = tiergate_now() + make_interval(secs => $3)
WHERE id IN (SELECT id FROM held)
RETURNING sender;

-- name: due_calls
-- Only candidates: each is looked at again under the ledger's locks.
SELECT document FROM calls WHERE due_at <= tiergate_now()
ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED;

-- name: answered_calls
-- A local call that is approved has news too: its host may proceed.
SELECT id FROM calls
WHERE id = ANY ($1::text[])
  AND (state IN ('done', 'open', 'unknown') OR (state = 'approved' AND due_at > tiergate_now()));

-- name: call_document
SELECT document FROM calls WHERE id = $1;

-- name: call_arguments
SELECT arguments FROM calls WHERE id = $1;

-- name: call_result
SELECT result FROM calls WHERE id = $1;
