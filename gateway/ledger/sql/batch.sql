-- One transaction of the group commit: begin, lock, read, write.

-- name: begin
-- Every lookup below is by key. The planner is told so, or a plan made while a table was empty
-- would go on scanning it as it grows.
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '100ms';
SET LOCAL idle_in_transaction_session_timeout = '3s';
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL jit = off;

-- name: lock
-- An upsert that updates nothing inserts the missing rows and locks the others. The arrays are
-- sorted, and counting `agents_locked` makes it finish before the first run is touched.
WITH agents_locked AS (
    INSERT INTO agents (project, name)
    SELECT * FROM unnest($1::text[], $2::text[])
    ON CONFLICT (project, name) DO UPDATE SET document = NULL WHERE false
    RETURNING 1
)
INSERT INTO runs (project, id, agent, state)
SELECT *, 'active' FROM unnest($3::text[], $4::text[], $5::text[])
WHERE (SELECT count(*) FROM agents_locked) >= 0
ON CONFLICT (project, id) DO UPDATE SET document = NULL WHERE false;

-- name: read
-- A statement of its own, so that it sees what was committed while `lock` waited.
-- Rows are (what, project, name, detail, document, number, history).
SELECT 'now', '', '', '', NULL::text, date_part('epoch', tiergate_now()), NULL::bytea
-- A commit that a crash can take back guards nothing. Every other value waits for the disk.
FROM set_config(
    'synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true
)
UNION ALL
SELECT 'agent', w.project, w.name, '',
       (SELECT document FROM agents a WHERE (a.project, a.name) = (w.project, w.name)), NULL, NULL
FROM unnest($1::text[], $2::text[]) w (project, name)
UNION ALL
SELECT 'run', w.project, w.id, r.agent, r.document, NULL, r.history
FROM unnest($3::text[], $4::text[]) w (project, id)
JOIN runs r USING (project, id)
UNION ALL
SELECT 'revision', name, '', '', NULL, revision, NULL FROM projects WHERE name = ANY ($1)
UNION ALL
-- Locked, because renewing a lease takes no lock but the call's own.
SELECT 'call', '', id, '', document, date_part('epoch', due_at), NULL
FROM (SELECT id, document, due_at FROM calls WHERE id = ANY ($7::text[]) FOR UPDATE) c
UNION ALL
SELECT 'followed', w.project, run_id, call_id, f.document, NULL, NULL
FROM unnest($5::text[], $6::text[], $7::text[]) w (project, run_id, call_id)
JOIN followed_calls f USING (call_id, run_id)

-- name: read_more
-- The rest of `read`. Settling needs none of it, and each part costs time even when it is empty.
UNION ALL
SELECT 'switch', project, name, kind, reason, NULL, NULL
FROM unnest($8::text[], $9::text[], $10::text[]) w (project, kind, name)
JOIN switches USING (project, kind, name)
UNION ALL
SELECT 'grant', '', '', '', document, NULL, NULL
FROM unnest($20::text[], $21::text[], $22::text[]) w (project, holder, tool)
JOIN grants USING (project, holder, tool)
WHERE expires_at > tiergate_now()
UNION ALL
SELECT 'key', k.project, k.agent, k.key, c.document, date_part('epoch', c.due_at), NULL
FROM unnest($11::text[], $12::text[], $13::text[]) w (project, agent, key)
JOIN idempotency_keys k USING (project, agent, key)
JOIN calls c ON c.id = k.call_id
WHERE k.expires_at > tiergate_now()
UNION ALL
-- Twins come with what the run was told about them. First those that it still follows.
SELECT 'twin', f.project, f.run_id, f.document, c.document, date_part('epoch', c.due_at), NULL
FROM unnest($14::text[], $16::text[], $17::text[]) w (project, run_id, fingerprint)
JOIN followed_calls f USING (project, run_id, fingerprint)
JOIN calls c ON c.id = f.call_id
WHERE f.needed_until > tiergate_now()
UNION ALL
-- An edited call is also the twin of what its agent asked for.
SELECT 'twin', w.project, w.run_id,
       (SELECT document FROM followed_calls f WHERE (f.call_id, f.run_id) = (c.id, w.run_id)),
       c.document, date_part('epoch', c.due_at), NULL
FROM unnest($14::text[], $15::text[], $16::text[], $17::text[]) w (project, agent, run_id, asked)
JOIN calls c USING (asked, project)
WHERE c.run_id = w.run_id OR c.agent = w.agent
UNION ALL
-- Then the latest of each kind, so the cost does not grow with their number. Most calls have
-- none, which one probe shows.
SELECT 'twin', w.project, w.run_id,
       (SELECT document FROM followed_calls f WHERE (f.call_id, f.run_id) = (t.id, w.run_id)),
       t.document, date_part('epoch', t.due_at), NULL
FROM (
    SELECT * FROM unnest($14::text[], $15::text[], $16::text[], $17::text[], $18::text[], $19::bool[])
        w (project, agent, run_id, fingerprint, person, any_age)
    WHERE (
        SELECT true FROM calls c
        WHERE (c.fingerprint, c.project) = (w.fingerprint, w.project) AND c.standing IS NOT NULL
        LIMIT 1
    )
    OFFSET 0
) w
CROSS JOIN LATERAL (
    -- Other people's twins have to be stepped over, so no further back than the rules look.
    SELECT standing, CASE
        WHEN w.person IS NULL OR w.any_age OR standing = 'unsettled' THEN '-infinity'
        ELSE tiergate_now() - interval '1 hour'
    END AS since
    FROM unnest(ARRAY['unsettled', 'succeeded', 'rejected']) standing
) s
CROSS JOIN LATERAL (
    (SELECT id, document, due_at FROM calls c
     WHERE (c.fingerprint, c.project, c.run_id, c.standing)
         = (w.fingerprint, w.project, w.run_id, s.standing)
       AND c.updated_at > CASE WHEN w.run_id LIKE 'implicit:%' THEN s.since ELSE '-infinity' END
       AND (w.person IS NULL OR c.state = 'unknown' OR strpos(c.document, w.person) > 0
            OR strpos(c.document, '"on_behalf_of":') = 0)
     ORDER BY c.updated_at DESC LIMIT 1)
    UNION ALL
    (SELECT id, document, due_at FROM calls c
     WHERE (c.fingerprint, c.project, c.agent, c.standing)
         = (w.fingerprint, w.project, w.agent, s.standing)
       AND c.updated_at > s.since
       AND (w.person IS NULL OR c.state = 'unknown' OR strpos(c.document, w.person) > 0
            OR strpos(c.document, '"on_behalf_of":') = 0)
     ORDER BY c.updated_at DESC LIMIT 1)
) t

-- name: read_alike
-- Only for calls that could be another's near twin, or share a held or denied one's subject.
UNION ALL
SELECT 'likeness', '', '', w.likeness, t.document, date_part('epoch', t.due_at), NULL
FROM (
    SELECT * FROM unnest($23::text[], $24::text[], $25::text[], $26::text[], $27::text[], $28::text[])
        w (project, agent, run_id, person, fingerprint, likeness)
    WHERE (
        SELECT true FROM calls c
        WHERE (c.likeness, c.project) = (w.likeness, w.project) AND c.standing IS NOT NULL
        LIMIT 1
    )
    OFFSET 0
) w
CROSS JOIN LATERAL (
    VALUES ('unsettled', '-infinity'), ('succeeded', tiergate_now() - interval '1 hour')
) s (standing, since)
CROSS JOIN LATERAL (
    (SELECT document, due_at FROM calls c
     WHERE (c.likeness, c.project, c.run_id, c.standing)
         = (w.likeness, w.project, w.run_id, s.standing)
       AND c.fingerprint <> w.fingerprint
       AND c.updated_at > CASE WHEN w.run_id LIKE 'implicit:%' THEN s.since ELSE '-infinity' END
       AND (w.person IS NULL OR c.state = 'unknown' OR strpos(c.document, w.person) > 0
            OR strpos(c.document, '"on_behalf_of":') = 0)
     ORDER BY c.updated_at DESC LIMIT 16)
    UNION
    (SELECT document, due_at FROM calls c
     WHERE (c.likeness, c.project, c.agent, c.standing)
         = (w.likeness, w.project, w.agent, s.standing)
       AND c.fingerprint <> w.fingerprint AND c.updated_at > s.since
       AND (w.person IS NULL OR c.state = 'unknown' OR strpos(c.document, w.person) > 0
            OR strpos(c.document, '"on_behalf_of":') = 0)
     ORDER BY c.updated_at DESC LIMIT 16)
) t
UNION ALL
-- A labelled call goes by anyone's. One that was decided within the hour was held within 25.
SELECT 'subject', '', '', w.subject, t.document, date_part('epoch', t.due_at), NULL
FROM (
    SELECT * FROM unnest($23::text[], $24::text[], $25::text[], $26::text[], $29::text[], $30::bool[])
        w (project, agent, run_id, person, subject, labelled)
    WHERE (
        SELECT true FROM escalations e WHERE (e.subject, e.project) = (w.subject, w.project) LIMIT 1
    )
    OFFSET 0
) w
CROSS JOIN unnest(ARRAY['pending', 'denied', 'expired', 'approved']) s (state)
CROSS JOIN LATERAL (
    SELECT c.document, c.due_at FROM escalations e JOIN calls c ON c.id = e.call_id
    WHERE (e.subject, e.project, e.state) = (w.subject, w.project, s.state)
      AND (e.run_id = w.run_id OR e.created_at > tiergate_now() - interval '26 hours')
      -- Of the approved, only those edited lately: what was asked for has near twins too.
      AND (s.state <> 'approved' OR c.asked IS NOT NULL)
      AND e.created_at > CASE s.state
          WHEN 'approved' THEN tiergate_now() - interval '26 hours' ELSE '-infinity' END
      AND (w.labelled OR (
          (c.run_id = w.run_id OR c.agent = w.agent)
          AND (w.person IS NULL OR strpos(c.document, w.person) > 0
               OR strpos(c.document, '"on_behalf_of":') = 0)
      ))
    ORDER BY e.created_at DESC LIMIT 16
) t;

-- name: lock_totals
-- Locks the totals of limits by label, in order, and adds in the changes that are due by $2. Each
-- change is added once, by whoever deletes it, so the cost does not grow with the number of calls.
WITH due AS (
    DELETE FROM limit_changes WHERE key = ANY ($1::text[]) AND due_at <= $2 RETURNING key, change
)
INSERT INTO limit_totals AS t (key, used)
SELECT key, sum(change)
FROM (SELECT * FROM due UNION ALL SELECT key, 0 FROM unnest($1::text[]) key) changes
GROUP BY key ORDER BY key COLLATE "C"
ON CONFLICT (key) DO UPDATE SET used = t.used + excluded.used
RETURNING key, used;

-- name: write_by_label
WITH totals_written AS (
    UPDATE limit_totals t SET used = w.used
    FROM unnest($1::text[], $2::numeric[]) w (key, used) WHERE t.key = w.key
), tags_written AS (
    INSERT INTO call_tags (project, tag, call_id)
    SELECT * FROM unnest($6::text[], $7::text[], $8::text[]) ON CONFLICT DO NOTHING
)
INSERT INTO limit_changes (key, due_at, change)
SELECT * FROM unnest($3::text[], $4::float8[], $5::numeric[]);

-- name: write
-- Calls are updated before others are inserted: a twin may start as its elder ends.
WITH agents_written AS (
    UPDATE agents a SET document = w.document
    FROM unnest($1::text[], $2::text[], $3::text[]) w (project, name, document)
    WHERE (a.project, a.name) = (w.project, w.name)
), runs_written AS (
    UPDATE runs r
    SET state = w.state, document = w.document, closing = coalesce(w.closing, r.closing),
        due_at = to_timestamp(w.due_at), history = coalesce(w.history, r.history),
        severity = w.severity, tools = string_to_array(w.tools, E'\n'),
        agents = string_to_array(w.agents, E'\n'), updated_at = tiergate_now()
    FROM unnest(
        $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::float8[], $10::bytea[],
        $11::text[], $12::text[], $13::text[]
    ) w (project, id, state, document, closing, due_at, history, severity, tools, agents)
    WHERE (r.project, r.id) = (w.project, w.id)
), keys_written AS (
    INSERT INTO idempotency_keys (project, agent, key, call_id, expires_at)
    SELECT project, agent, key, call_id, to_timestamp(expires_at)
    FROM unnest($14::text[], $15::text[], $16::text[], $17::text[], $18::float8[])
        w (project, agent, key, call_id, expires_at)
    ON CONFLICT (project, agent, key)
    DO UPDATE SET call_id = excluded.call_id, expires_at = excluded.expires_at
), calls_updated AS (
    UPDATE calls c
    SET state = w.state, standing = w.standing, exclusive = w.exclusive, sender = w.sender,
        due_at = to_timestamp(w.due_at), updated_at = tiergate_now(), document = w.document,
        result = coalesce(w.result, c.result)
    FROM unnest(
        $19::text[], $20::text[], $21::text[], $22::bool[], $23::text[], $24::float8[],
        $25::text[], $26::text[]
    ) w (id, state, standing, exclusive, sender, due_at, document, result)
    WHERE c.id = w.id
    RETURNING 1
)
INSERT INTO calls (
    id, state, standing, exclusive, sender, due_at, document, result,
    project, run_id, index, agent, tool, fingerprint, arguments, likeness, updated_at
)
SELECT id, state, standing, exclusive, sender, to_timestamp(due_at), document, result,
       project, run_id, index, agent, tool, fingerprint, arguments, likeness, tiergate_now()
FROM unnest(
    $27::text[], $28::text[], $29::text[], $30::bool[], $31::text[], $32::float8[], $33::text[],
    $34::text[], $35::text[], $36::text[], $37::bigint[], $38::text[], $39::text[], $40::text[],
    $41::text[], $42::text[]
) w (
    id, state, standing, exclusive, sender, due_at, document, result,
    project, run_id, index, agent, tool, fingerprint, arguments, likeness
)
WHERE (SELECT count(*) FROM calls_updated) >= 0;

-- name: write_escalation
INSERT INTO escalations (
    id, project, run_id, call_id, kind, state, created_at, document, risk, subject, groups
)
VALUES ($1, $2, $3, $4, $5, $6, to_timestamp($7), $8, $9, $10, $11)
ON CONFLICT (id) DO UPDATE
SET state = excluded.state, document = excluded.document, risk = excluded.risk,
    groups = excluded.groups;

-- name: write_edit
UPDATE calls
SET original_arguments = coalesce(original_arguments, arguments), arguments = $2,
    asked = $3, fingerprint = $4, likeness = $5
WHERE id = $1;

-- name: write_grant
INSERT INTO grants (id, project, holder, tool, expires_at, document)
VALUES ($1, $2, $3, $4, to_timestamp($5), $6)
ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, document = excluded.document;

-- name: write_context
UPDATE calls SET context = $2 WHERE id = $1;

-- name: write_followed
-- One that is needed no more stays in view a while, for a step that is repeated.
INSERT INTO followed_calls (call_id, run_id, project, fingerprint, needed_until, document)
SELECT id, $1, project, fingerprint,
       CASE WHEN $3 THEN 'infinity' ELSE tiergate_now() + interval '5 minutes' END, $4
FROM calls WHERE id = $2
ON CONFLICT (call_id, run_id)
DO UPDATE SET needed_until = excluded.needed_until, document = excluded.document;

-- name: write_event
INSERT INTO audit_log (project, actor, action, target, detail) VALUES ($1, $2, $3, $4, $5);

-- name: write_notice
-- $4 is its escalation, if any. This leaves out only what is surely unwanted: the courier applies
-- the filters, as it alone knows which escalations a receiver has heard of.
INSERT INTO outbox (webhook_id, event, attempts, thread)
SELECT id, $3, 0, CASE WHEN threaded THEN $4::text END FROM webhooks
WHERE project = $1 AND NOT gone
  AND CASE WHEN threaded THEN $4 IS NOT NULL ELSE events IS NULL OR $2 = ANY (events) END;

-- name: write_tally
INSERT INTO tallies AS t (project, agent, tool, what, count, cost_usd, amount, day)
VALUES ($1, $2, $3, $4, $5, $6, $7, (tiergate_now() AT TIME ZONE 'UTC')::date)
ON CONFLICT (project, day, agent, tool, what) DO UPDATE
SET count = t.count + $5, cost_usd = t.cost_usd + $6, amount = t.amount + $7;
