-- Each looks at the $1 rows after a key, deletes those that have expired and are not locked, and
-- gives (how many, the last key looked at), or no row when there is no more to look at.

-- name: retire_idempotency_keys
WITH page AS (
    SELECT project, agent, key FROM idempotency_keys
    WHERE (project, agent, key) > ($2, $3, $4) ORDER BY project, agent, key LIMIT $1
), gone AS (
    DELETE FROM idempotency_keys WHERE (project, agent, key) IN (
        SELECT project, agent, key FROM idempotency_keys JOIN page USING (project, agent, key)
        WHERE expires_at < tiergate_now() FOR UPDATE OF idempotency_keys SKIP LOCKED
    ) RETURNING 1
)
SELECT (SELECT count(*) FROM gone), * FROM page ORDER BY project DESC, agent DESC, key DESC LIMIT 1;

-- name: retire_calls
-- Ids sort by time, so the first page with nothing old on it is the last.
WITH page AS (
    SELECT id, created_at FROM calls WHERE id > $2 ORDER BY id LIMIT $1
), expired AS (
    SELECT c.id FROM calls c JOIN page USING (id)
    WHERE c.state = 'done' AND c.updated_at < tiergate_now() - make_interval(secs => $3)
      AND NOT EXISTS (
          SELECT FROM idempotency_keys k WHERE k.call_id = c.id AND k.expires_at > tiergate_now()
      )
      -- A run that is still in use must still know what it has done, and what it was denied.
      AND (c.standing IS NULL OR NOT EXISTS (
          SELECT FROM runs r
          WHERE (r.project, r.id) = (c.project, c.run_id) AND r.id NOT LIKE 'implicit:%'
            AND r.state IN ('active', 'paused')
            AND r.updated_at > tiergate_now() - make_interval(secs => $3)
      ))
    FOR UPDATE OF c SKIP LOCKED
), gone AS (
    DELETE FROM calls WHERE id IN (SELECT id FROM expired) RETURNING id, project, run_id
), tags_gone AS (
    DELETE FROM call_tags WHERE call_id IN (SELECT id FROM gone)
), escalations_gone AS (
    DELETE FROM escalations e USING gone
    WHERE (e.project, e.run_id, e.call_id) = (gone.project, gone.run_id, gone.id)
)
SELECT (SELECT count(*) FROM gone), max(id) FROM page
HAVING min(created_at) < tiergate_now() - make_interval(secs => $3);

-- name: retire_runs
WITH page AS (
    SELECT project, id FROM runs WHERE (project, id) > ($2, $3) ORDER BY project, id LIMIT $1
), gone AS (
    DELETE FROM runs WHERE (project, id) IN (
        SELECT project, id FROM runs r JOIN page USING (project, id)
        WHERE r.updated_at < tiergate_now() - make_interval(secs => $4)
          AND NOT EXISTS (SELECT FROM calls c WHERE (c.project, c.run_id) = (r.project, r.id))
        FOR UPDATE OF r SKIP LOCKED
    ) RETURNING 1
)
SELECT (SELECT count(*) FROM gone), * FROM page ORDER BY project DESC, id DESC LIMIT 1;

-- name: retire_limit_totals
-- Once every change to a total is due and they leave nothing, it is as good as no row.
WITH page AS (
    SELECT key FROM limit_totals WHERE key > $2 ORDER BY key LIMIT $1
), spent AS (
    SELECT key FROM limit_totals t JOIN page USING (key)
    WHERE NOT EXISTS (
          SELECT FROM limit_changes c
          WHERE c.key = t.key AND c.due_at > date_part('epoch', tiergate_now())
      )
      AND t.used + (SELECT coalesce(sum(change), 0) FROM limit_changes c WHERE c.key = t.key) = 0
      -- Unchanged since the changes were read, which a lock that is taken later could not tell.
      AND t.xmin = (SELECT xmin FROM limit_totals seen WHERE seen.key = t.key)
    FOR UPDATE OF t SKIP LOCKED
), changes_gone AS (
    DELETE FROM limit_changes WHERE key IN (SELECT key FROM spent)
), gone AS (
    DELETE FROM limit_totals WHERE key IN (SELECT key FROM spent) RETURNING 1
)
SELECT (SELECT count(*) FROM gone), max(key) FROM page HAVING count(*) > 0;

-- name: retire_grants
WITH page AS (
    SELECT id FROM grants WHERE id > $2 ORDER BY id LIMIT $1
), gone AS (
    DELETE FROM grants WHERE id IN (
        SELECT id FROM grants JOIN page USING (id)
        WHERE expires_at < tiergate_now() - make_interval(secs => $3)
        FOR UPDATE OF grants SKIP LOCKED
    ) RETURNING 1
)
SELECT (SELECT count(*) FROM gone), max(id) FROM page HAVING count(*) > 0;

-- name: retire_agents
-- Every step moves its agent's `day` on. One that is disabled stays, so that it is still listed.
WITH page AS (
    SELECT project, name FROM agents WHERE (project, name) > ($2, $3) ORDER BY project, name LIMIT $1
), gone AS (
    DELETE FROM agents WHERE (project, name) IN (
        SELECT project, name FROM agents a JOIN page USING (project, name)
        WHERE (substring(document FROM '"day":([0-9]+)')::float8 + 1) * 86400
              < date_part('epoch', tiergate_now()) - $4
          AND NOT EXISTS (
              SELECT FROM switches s WHERE (s.project, s.kind, s.name) = (a.project, 'agent', a.name)
          )
        FOR UPDATE OF a SKIP LOCKED
    ) RETURNING 1
)
SELECT (SELECT count(*) FROM gone), * FROM page ORDER BY project DESC, name DESC LIMIT 1;

-- name: retire_tallies
-- A project's day at a time. Only today's rows are ever written.
WITH page AS (
    SELECT project, day FROM tallies
    WHERE (project, day) > ($2, $3) AND day < (tiergate_now() - make_interval(secs => $4))::date
    ORDER BY project, day LIMIT least($1, 1)
), gone AS (
    DELETE FROM tallies t USING page WHERE (t.project, t.day) = (page.project, page.day) RETURNING 1
)
SELECT (SELECT count(*) FROM gone), * FROM page;
