-- One transaction of the group commit: `lock`, `read` and a write, or `guard` and a write in one.
-- `statements.py` puts the parts together. Rows come as JSON, since an array for each column would
-- cost Postgres more than the work itself.

-- name: settings
-- Every lookup below is by key. The planner is told so, or a plan made while a table was empty
-- would go on scanning it as it grows. For the same reason no probe by a digest says
-- `project =`: while the table is small, the planner may choose to scan that project's rows.
SET lock_timeout = '100ms';
SET idle_in_transaction_session_timeout = '3s';
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET jit = off;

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

-- name: steps
-- What each step needs. One that only settles a call names no tool.
WITH steps AS MATERIALIZED (
    SELECT * FROM json_to_recordset($1) w (
        project text, agent text, run_id text, call_id text, call_version xid, revision bigint,
        tool text, key text, fingerprint text, person text, any_age bool,
        likeness text, subject text, labelled bool
    )
)

-- name: read
-- A statement of its own, so that it sees what was committed while `lock` waited.
-- Rows are (what, project, name, detail, document, number, history, history_tail).
SELECT 'now', '', '', '', NULL::text, date_part('epoch', tiergate_now()), NULL::bytea, NULL::bytea
FROM {durably}
UNION ALL
SELECT 'agent', project, name, '', document, NULL, NULL, NULL
FROM unnest($2::text[], $3::text[]) w (project, name)
JOIN agents USING (project, name)
UNION ALL
SELECT 'run', project, id, agent, document, NULL, history, history_tail
FROM unnest($4::text[], $5::text[]) w (project, id)
JOIN runs USING (project, id)
UNION ALL
SELECT 'revision', name, '', '', NULL, revision, NULL, NULL FROM projects WHERE name = ANY ($2)
UNION ALL
-- Locked, because renewing a lease takes no lock but the call's own.
SELECT 'call', '', id, '', document, date_part('epoch', due_at), NULL, NULL
FROM (
    SELECT id, document, due_at FROM calls WHERE id = ANY (ARRAY(SELECT call_id FROM steps))
    FOR UPDATE
) c
UNION ALL
SELECT 'followed', w.project, run_id, call_id, f.document, NULL, NULL, NULL
FROM steps w JOIN followed_calls f USING (call_id, run_id)

-- name: read_more
-- Settling needs none of this, and each part costs time even when it is empty.
-- Whatever this can find, `guard_more` has to notice.
UNION ALL
SELECT 'switch', w.project, s.name, s.kind, s.reason, NULL, NULL, NULL
FROM steps w CROSS JOIN LATERAL (
    SELECT * FROM switches s
    WHERE s.project = w.project AND s.kind = ANY ('{project,agent,tool}')
      AND s.name = ANY (ARRAY[w.project, w.agent, w.tool])
    OFFSET 0
) s
WHERE w.tool IS NOT NULL
UNION ALL
SELECT 'grant', '', '', '', document, NULL, NULL, NULL
FROM steps w JOIN grants USING (project, tool)
WHERE holder = ANY (ARRAY['run:' || w.run_id, 'agent:' || w.agent]) AND expires_at > tiergate_now()
UNION ALL
SELECT 'key', k.project, k.agent, k.key, c.document, date_part('epoch', c.due_at), NULL, NULL
FROM steps w JOIN idempotency_keys k USING (project, agent, key)
JOIN calls c ON c.id = k.call_id
WHERE k.expires_at > tiergate_now()
UNION ALL
-- Twins come with what the run was told about them. First those that it still follows.
SELECT 'twin', f.project, f.run_id, f.document, c.document, date_part('epoch', c.due_at), NULL, NULL
FROM steps w JOIN followed_calls f USING (project, run_id, fingerprint)
JOIN calls c ON c.id = f.call_id
WHERE f.needed_until > tiergate_now()
UNION ALL
-- An edited call is also the twin of what its agent asked for.
SELECT 'twin', w.project, w.run_id,
       (SELECT document FROM followed_calls f WHERE (f.call_id, f.run_id) = (c.id, w.run_id)),
       c.document, date_part('epoch', c.due_at), NULL, NULL
FROM steps w JOIN calls c ON c.asked = w.fingerprint
WHERE c.project IS NOT DISTINCT FROM w.project AND (c.run_id = w.run_id OR c.agent = w.agent)
UNION ALL
-- Then the latest of each kind, so the cost does not grow with their number. Most calls have
-- none, which one probe shows.
SELECT 'twin', w.project, w.run_id,
       (SELECT document FROM followed_calls f WHERE (f.call_id, f.run_id) = (t.id, w.run_id)),
       t.document, date_part('epoch', t.due_at), NULL, NULL
FROM (
    SELECT * FROM steps w
    WHERE (
        SELECT true FROM calls WHERE fingerprint = w.fingerprint AND standing IS NOT NULL LIMIT 1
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
-- Whatever this can find, `guard_alike` has to notice.
UNION ALL
SELECT 'likeness', '', '', w.likeness, t.document, date_part('epoch', t.due_at), NULL, NULL
FROM (
    SELECT * FROM steps w
    WHERE (
        SELECT true FROM calls WHERE likeness = w.likeness AND standing IS NOT NULL LIMIT 1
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
SELECT 'subject', '', '', w.subject, t.document, date_part('epoch', t.due_at), NULL, NULL
FROM (
    SELECT * FROM steps w
    WHERE (SELECT true FROM escalations e WHERE e.subject = w.subject LIMIT 1)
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
) t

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

-- name: new_rows
-- A long value is given by its place in the texts $6 or the bytes $7, so that it is not parsed.
, new_agents AS MATERIALIZED (
    SELECT * FROM json_to_recordset($2) w (project text, name text, version xid, document int)
), new_runs AS MATERIALIZED (
    SELECT * FROM json_to_recordset($3) w (
        project text, id text, version xid, state text, document int, closing int, due_at float8,
        history int, history_tail int, severity text, tools text[], agents text[]
    )
), new_calls AS MATERIALIZED (
    -- Only one that is not stored yet has `arguments`, and the columns after that.
    SELECT * FROM json_to_recordset($4) w (
        id text, state text, standing text, exclusive bool, sender text, due_at float8,
        document int, result int, arguments int, project text, run_id text, index bigint,
        agent text, tool text, fingerprint text, likeness text
    )
), new_keys AS (
    SELECT * FROM json_to_recordset($5) w (
        project text, agent text, key text, call_id text, expires_at float8
    )
)

-- name: guard
-- Has a row only if `lock` and `read` would give what was remembered: the time $8 or just after,
-- the same versions and revisions, and no related row at all. Whoever adds a twin or a key also
-- rewrites its agent and its run, so their versions tell what this snapshot is too early to see.
-- (Release 0.1.0 leaves an agent alone unless it counted something, as it does for any effect.)
, guard AS MATERIALIZED (
    SELECT FROM {durably}
    WHERE date_part('epoch', tiergate_now()) - $8::float8 BETWEEN 0 AND 0.1
      AND NOT EXISTS (
          SELECT FROM new_agents w WHERE (
              SELECT true FROM agents a
              WHERE (a.project, a.name) = (w.project, w.name) AND a.xmin = w.version
              FOR UPDATE SKIP LOCKED
          ) IS NULL
      )
      AND NOT EXISTS (
          SELECT FROM new_runs w WHERE (
              SELECT true FROM runs r
              WHERE (r.project, r.id) = (w.project, w.id) AND r.xmin = w.version
              FOR UPDATE SKIP LOCKED
          ) IS NULL
      )
      AND NOT EXISTS (
          SELECT FROM steps w
          WHERE w.call_version IS DISTINCT FROM (SELECT xmin FROM calls WHERE id = w.call_id)
             OR w.call_version IS NOT NULL AND (
                 SELECT true FROM followed_calls f
                 WHERE (f.call_id, f.run_id) = (w.call_id, w.run_id)
             )
             {more}
      )
)

-- name: guard_more
-- One probe for each part of `read_more`. It may notice more than that would find, never less.
OR w.revision IS NOT NULL
   AND w.revision <> coalesce((SELECT revision FROM projects WHERE name = w.project), 0)
OR w.tool IS NOT NULL AND (
    SELECT true FROM switches s
    WHERE s.project = w.project AND s.kind = ANY ('{project,agent,tool}')
      AND s.name = ANY (ARRAY[w.project, w.agent, w.tool])
    LIMIT 1
)
OR (
    SELECT true FROM grants g
    WHERE (g.project, g.tool) = (w.project, w.tool) AND expires_at > tiergate_now()
      AND holder = ANY (ARRAY['run:' || w.run_id, 'agent:' || w.agent])
    LIMIT 1
)
OR (
    SELECT true FROM idempotency_keys k
    WHERE (k.project, k.agent, k.key) = (w.project, w.agent, w.key)
)
OR (
    SELECT true FROM followed_calls f
    WHERE (f.fingerprint, f.project, f.run_id) = (w.fingerprint, w.project, w.run_id)
      AND f.needed_until > tiergate_now()
    LIMIT 1
)
OR w.project = (
    SELECT c.project FROM calls c
    WHERE c.asked = w.fingerprint AND c.project >= w.project
    ORDER BY c.project LIMIT 1
)
OR w.project = (
    SELECT c.project FROM calls c
    WHERE c.fingerprint = w.fingerprint AND c.project >= w.project AND standing IS NOT NULL
    ORDER BY c.project LIMIT 1
)

-- name: guard_alike
OR w.project = (
    SELECT c.project FROM calls c
    WHERE c.likeness = w.likeness AND c.project >= w.project AND standing IS NOT NULL
    ORDER BY c.project LIMIT 1
)
OR w.project = (
    SELECT e.project FROM escalations e
    WHERE e.subject = w.subject AND e.project >= w.project
    ORDER BY e.project LIMIT 1
)

-- name: write_owners
-- This and the next three do nothing unless `guard` has a row. Those with no rows are left out.
, agents_written AS (
    UPDATE agents a SET document = ($6::text[])[w.document] FROM new_agents w
    WHERE (a.project, a.name) = (w.project, w.name) AND EXISTS (TABLE guard)
), runs_written AS (
    UPDATE runs r
    SET state = w.state, document = $6[w.document], closing = coalesce($6[w.closing], r.closing),
        due_at = to_timestamp(w.due_at), history = coalesce(($7::bytea[])[w.history], r.history),
        history_tail = coalesce($7[w.history_tail], r.history_tail),
        severity = w.severity, tools = w.tools, agents = w.agents, updated_at = tiergate_now()
    FROM new_runs w
    WHERE (r.project, r.id) = (w.project, w.id) AND EXISTS (TABLE guard)
)

-- name: write_keys
, keys_written AS (
    INSERT INTO idempotency_keys (project, agent, key, call_id, expires_at)
    SELECT project, agent, key, call_id, to_timestamp(expires_at) FROM new_keys
    WHERE EXISTS (TABLE guard)
    ON CONFLICT (project, agent, key)
    DO UPDATE SET call_id = excluded.call_id, expires_at = excluded.expires_at
)

-- name: update_calls
, calls_updated AS (
    UPDATE calls c
    SET state = w.state, standing = w.standing, exclusive = w.exclusive, sender = w.sender,
        due_at = to_timestamp(w.due_at), updated_at = tiergate_now(), document = $6[w.document],
        result = coalesce($6[w.result], c.result)
    FROM new_calls w
    WHERE c.id = w.id AND w.arguments IS NULL AND EXISTS (TABLE guard)
    RETURNING 1
)

-- name: update_no_calls
, calls_updated AS (SELECT)

-- name: insert_calls
-- Counting `calls_updated` makes that finish first: a twin may start as its elder ends.
, calls_inserted AS (
    INSERT INTO calls (
        id, state, standing, exclusive, sender, due_at, document, result,
        project, run_id, index, agent, tool, fingerprint, arguments, likeness, updated_at
    )
    SELECT id, state, standing, exclusive, sender, to_timestamp(due_at), $6[document], $6[result],
           project, run_id, index, agent, tool, fingerprint, $6[arguments], likeness, tiergate_now()
    FROM new_calls
    WHERE arguments IS NOT NULL AND (SELECT count(*) FROM calls_updated) >= 0
      AND EXISTS (TABLE guard)
)

-- name: written
-- The rows' new version, and the time.
SELECT pg_current_xact_id()::xid, date_part('epoch', tiergate_now()), 'ledger written' FROM guard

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
