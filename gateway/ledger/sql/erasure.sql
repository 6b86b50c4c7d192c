-- Every step of an erasure can be repeated, so one that is cut off starts again from the top.

-- name: claim_erasure
UPDATE erasures SET due_at = tiergate_now() + make_interval(secs => $1)
WHERE id = (
    SELECT id FROM erasures WHERE due_at <= tiergate_now()
    ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED
)
RETURNING id, project, sealed_label, created_by;

-- name: keep_erasure
UPDATE erasures SET due_at = tiergate_now() + make_interval(secs => $2)
WHERE id = $1 AND finished_at IS NULL;

-- name: count_erased
UPDATE erasures SET erased_calls = erased_calls + $2, other_mentions = other_mentions + $3
WHERE id = $1;

-- name: finish_erasure
UPDATE erasures
SET finished_at = tiergate_now(), due_at = NULL, sealed_label = NULL, unsettled = $2, kept_in = $3
WHERE id = $1;

-- name: live_grants
SELECT document FROM grants WHERE project = $1 AND expires_at > tiergate_now();

-- name: labelled_calls
-- These two give (id, size) for the calls after the id $2, which is the last row's.
SELECT id, octet_length(arguments) + coalesce(octet_length(result), 0) FROM calls
WHERE id IN (
    SELECT call_id FROM call_tags WHERE project = $1 AND tag = ANY ($3::text[]) AND call_id > $2
    ORDER BY call_id LIMIT 1000
)
ORDER BY id;

-- name: calls_that_may_mention
-- The size is null for a call that does not. A sealed one has to be opened to know.
SELECT id, CASE WHEN project = $1 AND (
    starts_with(substr(arguments, 1, length($4)), $4)
    OR strpos(lower(concat(document, arguments, result, context, original_arguments) COLLATE "C"), $3) > 0
) THEN octet_length(arguments) + coalesce(octet_length(result), 0) END
FROM calls WHERE id > $2 ORDER BY id LIMIT 1000;

-- name: calls_to_erase
SELECT id, run_id, document, arguments, result, context, original_arguments,
       EXISTS (SELECT FROM call_tags t WHERE call_id = c.id AND tag = ANY ($2::text[])) AS labelled
FROM calls c WHERE id = ANY ($1::text[]);

-- name: erase_calls
-- Only those that have not changed since they were read. A null text stays as it is.
WITH erased AS (
    UPDATE calls c
    SET document = w.document, fingerprint = w.fingerprint, asked = w.asked, due_at = NULL,
        arguments = coalesce(w.arguments, c.arguments), result = coalesce(w.result, c.result),
        context = CASE WHEN NOT w.labelled THEN coalesce(w.context, c.context) END,
        original_arguments = CASE WHEN NOT w.labelled THEN coalesce(w.original, c.original_arguments) END
    FROM unnest(
        $1::text[], $2::text[], $3::bool[], $4::text[], $5::text[], $6::text[], $7::text[],
        $8::text[], $9::text[], $10::text[]
    ) w (id, was, labelled, document, fingerprint, asked, arguments, result, context, original)
    WHERE (c.id, c.document) = (w.id, w.was)
    RETURNING c.id, c.fingerprint, w.labelled
), followers AS (
    UPDATE followed_calls f SET fingerprint = e.fingerprint FROM erased e WHERE f.call_id = e.id
), untagged AS (
    DELETE FROM call_tags t USING erased e
    WHERE t.call_id = e.id AND e.labelled AND starts_with(t.tag, 'label:')
)
SELECT id FROM erased;

-- name: forget_loop_history
-- It holds only hashes of words, but those can be guessed.
UPDATE runs SET history = NULL, history_tail = NULL
WHERE (project, id) = ($1, $2) AND history IS NOT NULL;

-- name: rename_key
-- Of two forms of one key, the one that is being erased was bound later.
WITH gone AS (
    DELETE FROM idempotency_keys WHERE (project, agent, key) = ($1, $2, $3) RETURNING *
)
INSERT INTO idempotency_keys (project, agent, key, call_id, expires_at)
SELECT project, agent, $4, call_id, expires_at FROM gone
ON CONFLICT (project, agent, key)
DO UPDATE SET call_id = excluded.call_id, expires_at = excluded.expires_at;
