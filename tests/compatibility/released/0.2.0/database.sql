SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.tiergate_keep_text_apart() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
            INSERT INTO audit_texts VALUES (NEW.id, NEW.project, NEW.detail);
            NEW.detail = regexp_replace(NEW.detail, '"(reason|when)":"(\\.|[^"\\])*"', '"\1":null', 'g');
            RETURN NEW;
        END $$;
CREATE FUNCTION public.tiergate_now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN statement_timestamp();
CREATE FUNCTION public.tiergate_person(document text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN COALESCE("substring"(document, '"on_behalf_of":"(?:[^"\\]|\\.)*"'::text), ''::text);
CREATE FUNCTION public.tiergate_refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'the audit log is append-only'; END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.accounts (
    id text NOT NULL,
    project text NOT NULL,
    person text NOT NULL,
    upstream text NOT NULL,
    sealed_tokens text NOT NULL,
    renew_at timestamp with time zone,
    claimed_until timestamp with time zone,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.agents (
    project text NOT NULL,
    name text NOT NULL,
    document text
);
CREATE TABLE public.applied_manifests (
    project text NOT NULL,
    digest text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.audit_log (
    id bigint NOT NULL,
    project text NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    detail text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE SEQUENCE public.audit_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_log_id_seq OWNED BY public.audit_log.id;
CREATE TABLE public.audit_texts (
    id bigint NOT NULL,
    project text NOT NULL,
    detail text NOT NULL
);
CREATE TABLE public.call_tags (
    project text NOT NULL,
    tag text NOT NULL,
    call_id text NOT NULL
);
CREATE TABLE public.calls (
    id text NOT NULL,
    project text NOT NULL,
    run_id text NOT NULL,
    index bigint NOT NULL,
    agent text NOT NULL,
    tool text NOT NULL,
    fingerprint text NOT NULL,
    state text NOT NULL,
    standing text,
    exclusive boolean NOT NULL,
    sender text,
    due_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    document text NOT NULL,
    arguments text NOT NULL,
    result text,
    likeness text,
    context text,
    asked text,
    original_arguments text
);
CREATE TABLE public.erasures (
    id text NOT NULL,
    project text NOT NULL,
    label_name text NOT NULL,
    sealed_label text,
    due_at timestamp with time zone,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL,
    finished_at timestamp with time zone,
    erased_calls integer NOT NULL,
    other_mentions integer NOT NULL,
    searched boolean NOT NULL,
    unsettled text[],
    kept_in text[]
);
CREATE TABLE public.escalations (
    id text NOT NULL,
    project text NOT NULL,
    run_id text NOT NULL,
    call_id text NOT NULL,
    kind text NOT NULL,
    risk integer NOT NULL,
    state text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    document text NOT NULL,
    subject text,
    groups text[],
    decided_at double precision GENERATED ALWAYS AS (("substring"(document, '"decided_at":([0-9.]+)'::text))::double precision) STORED
);
CREATE TABLE public.followed_calls (
    call_id text NOT NULL,
    run_id text NOT NULL,
    project text NOT NULL,
    fingerprint text NOT NULL,
    needed_until timestamp with time zone NOT NULL,
    document text NOT NULL
);
CREATE TABLE public.grants (
    id text NOT NULL,
    project text NOT NULL,
    holder text NOT NULL,
    tool text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    document text NOT NULL
);
CREATE TABLE public.idempotency_keys (
    project text NOT NULL,
    agent text NOT NULL,
    key text NOT NULL,
    call_id text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.ledger_key (
    id integer NOT NULL,
    sealed text NOT NULL
);
CREATE TABLE public.limit_changes (
    key text NOT NULL,
    due_at double precision NOT NULL,
    id bigint NOT NULL,
    change numeric NOT NULL
);
ALTER TABLE public.limit_changes ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.limit_changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.limit_totals (
    key text NOT NULL,
    used numeric NOT NULL
);
CREATE TABLE public.mcp_sessions (
    key text NOT NULL,
    server text NOT NULL,
    project text NOT NULL,
    run_id text,
    session text,
    is_untold boolean,
    used_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.oauth_clients (
    key text NOT NULL,
    sealed text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.outbox (
    id bigint NOT NULL,
    webhook_id text NOT NULL,
    event text NOT NULL,
    attempts integer NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL,
    due_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL,
    thread text
);
CREATE SEQUENCE public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_id_seq OWNED BY public.outbox.id;
CREATE TABLE public.pins (
    project text NOT NULL,
    tool text NOT NULL,
    pinned text,
    listed text,
    drifted_from text,
    due_at timestamp with time zone NOT NULL,
    drifted_at timestamp with time zone,
    has_changed_back boolean
);
CREATE TABLE public.policy_versions (
    project text NOT NULL,
    version integer NOT NULL,
    overrides text NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.projects (
    name text NOT NULL,
    revision bigint NOT NULL,
    has_erased boolean
);
CREATE TABLE public.questions (
    call_id text NOT NULL,
    id text NOT NULL,
    asked text NOT NULL,
    answers text
);
CREATE TABLE public.releases (
    project text NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    policy text NOT NULL
);
CREATE TABLE public.revocations (
    project text NOT NULL,
    kind text NOT NULL,
    value text NOT NULL,
    revoked_by text NOT NULL,
    revoked_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone
);
CREATE TABLE public.runs (
    project text NOT NULL,
    id text NOT NULL,
    agent text NOT NULL,
    state text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL,
    updated_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL,
    document text,
    severity text,
    tools text[],
    agents text[],
    due_at timestamp with time zone,
    history bytea,
    closing text,
    history_tail bytea
);
ALTER TABLE ONLY public.runs ALTER COLUMN history SET STORAGE EXTERNAL;
CREATE TABLE public.servers (
    project text NOT NULL,
    name text NOT NULL,
    definition text NOT NULL,
    sealed_secrets text,
    owner text,
    version integer NOT NULL
);
CREATE TABLE public.slack_invitations (
    project text NOT NULL,
    team_id text NOT NULL,
    user_id text NOT NULL,
    user_name text NOT NULL,
    digest text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.slack_links (
    project text NOT NULL,
    team_id text NOT NULL,
    user_id text NOT NULL,
    user_name text NOT NULL,
    sub text NOT NULL,
    token text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.subscriptions (
    client text NOT NULL,
    key text NOT NULL,
    uri text NOT NULL,
    used_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.switches (
    project text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    reason text NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.tallies (
    project text NOT NULL,
    day date NOT NULL,
    agent text NOT NULL,
    tool text NOT NULL,
    what text NOT NULL,
    count bigint NOT NULL,
    cost_usd numeric NOT NULL,
    amount numeric NOT NULL
);
CREATE TABLE public.tiergate_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.tool_versions (
    project text NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    definition text NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT public.tiergate_now() NOT NULL
);
CREATE TABLE public.tools (
    project text NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    definition text NOT NULL,
    sealed_secrets text,
    owner text
);
CREATE TABLE public.webhook_threads (
    webhook_id text NOT NULL,
    escalation_id text NOT NULL,
    handle text
);
CREATE TABLE public.webhooks (
    id text NOT NULL,
    project text NOT NULL,
    origin text NOT NULL,
    sealed_secrets text NOT NULL,
    format text NOT NULL,
    events text[],
    max_per_minute integer NOT NULL,
    created_by text NOT NULL,
    gone boolean NOT NULL,
    minute_ends_at timestamp with time zone,
    sent_this_minute integer NOT NULL,
    last_delivered_at timestamp with time zone,
    last_error text,
    groups text[],
    tiers text[],
    tools text[],
    channel text,
    threaded boolean,
    paused_until timestamp with time zone
);
ALTER TABLE ONLY public.audit_log ALTER COLUMN id SET DEFAULT nextval('public.audit_log_id_seq'::regclass);
ALTER TABLE ONLY public.outbox ALTER COLUMN id SET DEFAULT nextval('public.outbox_id_seq'::regclass);
INSERT INTO public.agents VALUES ('released', 'host-1', '{"day":20818,"pace":[0,0,0,false,0,0,0]}');
INSERT INTO public.agents VALUES ('released', 'agent-1', '{"last_minute":{"financial":[[1798680167.650644,7]],"read_only":[[1798680167.27932,3]]},"day":20818,"day_calls":{"financial":7,"read_only":3},"day_spend":{"pay":"550.5","refund":"2211"},"pace":[5995600,11,0.0,false,0.0,0.0,0.0]}');
INSERT INTO public.audit_log VALUES (1, 'released', 'admin-1', 'policy.updated', 'policy', '{"version":1,"fields":[{"path":"tiers.communication.max_calls_per_run","before":5,"after":7}]}', '2026-12-31 01:22:46.514014+00');
INSERT INTO public.audit_log VALUES (2, 'released', 'admin-1', 'tool.created', 'pay', '{"version":1,"fields":[{"path":"tier","before":null,"after":"financial"},{"path":"description","before":null,"after":""},{"path":"title","before":null,"after":""},{"path":"meta","before":null,"after":{}},{"path":"input_schema","before":null,"after":{"type":"object"}},{"path":"upstream","before":null,"after":{"kind":"http","url":"http://127.0.0.1:18417/pay","method":"POST","headers":{},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]}},{"path":"cost_usd","before":null,"after":0},{"path":"idempotent","before":null,"after":false},{"path":"polling","before":null,"after":false},{"path":"errors","before":null,"after":[]},{"path":"redact","before":null,"after":[]},{"path":"policy","before":null,"after":{}},{"path":"lookups","before":null,"after":{}},{"path":"labels","before":null,"after":{}},{"path":"rules","before":null,"after":{}},{"path":"limits","before":null,"after":{}},{"path":"set","before":null,"after":{}},{"path":"compare","before":null,"after":{}}]}', '2026-12-31 01:22:46.613214+00');
INSERT INTO public.audit_log VALUES (3, 'released', 'admin-1', 'tool.updated', 'pay', '{"version":2,"fields":[{"path":"upstream.headers.Key","before":null,"after":"********"},{"path":"spend","before":null,"after":{"amount":"/amount","approve_above":100}}]}', '2026-12-31 01:22:46.684055+00');
INSERT INTO public.audit_log VALUES (4, 'released', 'admin-1', 'tool.created', 'find', '{"version":1,"fields":[{"path":"tier","before":null,"after":"read_only"},{"path":"description","before":null,"after":""},{"path":"title","before":null,"after":""},{"path":"meta","before":null,"after":{}},{"path":"input_schema","before":null,"after":{"required":["query"]}},{"path":"upstream","before":null,"after":{"kind":"http","url":"http://127.0.0.1:18417/find","method":"POST","headers":{},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]}},{"path":"cost_usd","before":null,"after":0},{"path":"idempotent","before":null,"after":false},{"path":"polling","before":null,"after":false},{"path":"errors","before":null,"after":[]},{"path":"redact","before":null,"after":[]},{"path":"policy","before":null,"after":{}},{"path":"lookups","before":null,"after":{}},{"path":"labels","before":null,"after":{}},{"path":"rules","before":null,"after":{}},{"path":"limits","before":null,"after":{}},{"path":"set","before":null,"after":{}},{"path":"compare","before":null,"after":{}}]}', '2026-12-31 01:22:46.749778+00');
INSERT INTO public.audit_log VALUES (5, 'released', 'admin-1', 'tool.created', 'shell', '{"version":1,"fields":[{"path":"tier","before":null,"after":"compute"},{"path":"description","before":null,"after":""},{"path":"title","before":null,"after":""},{"path":"meta","before":null,"after":{}},{"path":"input_schema","before":null,"after":{"type":"object"}},{"path":"upstream","before":null,"after":{"kind":"local"}},{"path":"cost_usd","before":null,"after":0},{"path":"idempotent","before":null,"after":false},{"path":"polling","before":null,"after":false},{"path":"errors","before":null,"after":[]},{"path":"redact","before":null,"after":[]},{"path":"policy","before":null,"after":{}},{"path":"lookups","before":null,"after":{}},{"path":"labels","before":null,"after":{}},{"path":"rules","before":null,"after":{}},{"path":"limits","before":null,"after":{}},{"path":"set","before":null,"after":{}},{"path":"compare","before":null,"after":{}}]}', '2026-12-31 01:22:46.808022+00');
INSERT INTO public.audit_log VALUES (6, 'released', 'admin-1', 'tool.created', 'draw', '{"version":1,"fields":[{"path":"tier","before":null,"after":"mutation"},{"path":"description","before":null,"after":""},{"path":"title","before":null,"after":""},{"path":"meta","before":null,"after":{}},{"path":"input_schema","before":null,"after":{"type":"object"}},{"path":"upstream","before":null,"after":{"kind":"mcp","url":"http://127.0.0.1:18417/mcp","tool":null,"headers":{},"oauth":null,"tls":null,"command":null,"env":{},"cwd":null,"server":null,"session":null,"pin":null,"on_drift":null}},{"path":"cost_usd","before":null,"after":0},{"path":"idempotent","before":null,"after":false},{"path":"polling","before":null,"after":false},{"path":"errors","before":null,"after":[]},{"path":"redact","before":null,"after":[]},{"path":"policy","before":null,"after":{}},{"path":"lookups","before":null,"after":{}},{"path":"labels","before":null,"after":{}},{"path":"rules","before":null,"after":{}},{"path":"limits","before":null,"after":{}},{"path":"set","before":null,"after":{}},{"path":"compare","before":null,"after":{}}]}', '2026-12-31 01:22:46.860436+00');
INSERT INTO public.audit_log VALUES (7, 'released', 'admin-1', 'server.created', 'docs', '{"version":1,"fields":[{"path":"kind","before":null,"after":"mcp"},{"path":"url","before":null,"after":"http://127.0.0.1:18417/mcp"},{"path":"headers","before":null,"after":{}},{"path":"env","before":null,"after":{}},{"path":"resources","before":null,"after":false},{"path":"prompts","before":null,"after":true},{"path":"instructions","before":null,"after":false}]}', '2026-12-31 01:22:47.32247+00');
INSERT INTO public.audit_log VALUES (8, 'released', 'admin-1', 'tool.created', 'refund', '{"version":1,"fields":[{"path":"tier","before":null,"after":"financial"},{"path":"description","before":null,"after":""},{"path":"title","before":null,"after":""},{"path":"meta","before":null,"after":{}},{"path":"input_schema","before":null,"after":{"type":"object"}},{"path":"upstream","before":null,"after":{"kind":"http","url":"http://127.0.0.1:18417/refund","method":"POST","headers":{},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]}},{"path":"spend","before":null,"after":{"amount":"/amount","approve_above":100}},{"path":"cost_usd","before":null,"after":0},{"path":"idempotent","before":null,"after":false},{"path":"polling","before":null,"after":false},{"path":"errors","before":null,"after":[]},{"path":"redact","before":null,"after":["/card"]},{"path":"policy","before":null,"after":{}},{"path":"lookups","before":null,"after":{}},{"path":"labels","before":null,"after":{"charge":"args.charge"}},{"path":"rules","before":null,"after":{"large":{"approvers":{"count":2},"when":null,"then":"hold"}}},{"path":"limits","before":null,"after":{"once":{"per":["charge"],"max_calls":1}}},{"path":"set","before":null,"after":{}},{"path":"compare","before":null,"after":{}}]}', '2026-12-31 01:22:47.502569+00');
INSERT INTO public.audit_log VALUES (9, 'released', 'approver-1', 'grant.created', 'grant_01a2c9b144ca4cfcf8d5ef25cb0bac78_1', '{"tool":"refund","terms":{"scope":"run","seconds":3600.0}}', '2026-12-31 01:22:47.697507+00');
INSERT INTO public.audit_log VALUES (10, 'released', 'approver-1', 'escalation.approved', 'esc_01a2c9b144ca4cfcf8d5ef25cb0bac78_1', '{"call_id":"call_01a2c9b144ca4cfcf8d5ef25cb0bac78","tool":"refund","reason":null}', '2026-12-31 01:22:47.697788+00');
INSERT INTO public.audit_log VALUES (11, 'released', 'approver-1', 'escalation.voted', 'esc_01a2c9b144e0464bc66599b4ca2d87ba_1', '{"call_id":"call_01a2c9b144e0464bc66599b4ca2d87ba","tool":"refund","reason":null}', '2026-12-31 01:22:47.835359+00');
INSERT INTO public.audit_log VALUES (12, 'released', 'admin-1', 'erasure.requested', 'erasure_01a2c9b145b64c06911496f1884cc1bd', '{"label":"charge"}', '2026-12-31 01:22:47.876745+00');
INSERT INTO public.audit_log VALUES (13, 'released', 'admin-1', 'tool.disabled', 'draw', '{"reason":null}', '2026-12-31 01:22:48.25175+00');
INSERT INTO public.audit_log VALUES (14, 'released', 'admin-1', 'token.revoked', 'N-V-dC7TKPSAX7XYKphLkw', '{"kind":"jti","reason":null}', '2026-12-31 01:22:48.272037+00');
INSERT INTO public.audit_log VALUES (15, 'released', 'admin-1', 'webhook.created', 'hook_01a2c9b147874fd6053996e46c0949e8', '{"origin":"http://127.0.0.1:18417","format":"standard","events":null,"groups":null,"tiers":null,"tools":null,"channel":null}', '2026-12-31 01:22:48.337845+00');
INSERT INTO public.audit_texts VALUES (8, 'released', '{"version":1,"fields":[{"path":"tier","before":null,"after":"financial"},{"path":"description","before":null,"after":""},{"path":"title","before":null,"after":""},{"path":"meta","before":null,"after":{}},{"path":"input_schema","before":null,"after":{"type":"object"}},{"path":"upstream","before":null,"after":{"kind":"http","url":"http://127.0.0.1:18417/refund","method":"POST","headers":{},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]}},{"path":"spend","before":null,"after":{"amount":"/amount","approve_above":100}},{"path":"cost_usd","before":null,"after":0},{"path":"idempotent","before":null,"after":false},{"path":"polling","before":null,"after":false},{"path":"errors","before":null,"after":[]},{"path":"redact","before":null,"after":["/card"]},{"path":"policy","before":null,"after":{}},{"path":"lookups","before":null,"after":{}},{"path":"labels","before":null,"after":{"charge":"args.charge"}},{"path":"rules","before":null,"after":{"large":{"approvers":{"count":2},"when":"args.amount > 1000","then":"hold"}}},{"path":"limits","before":null,"after":{"once":{"per":["charge"],"max_calls":1}}},{"path":"set","before":null,"after":{}},{"path":"compare","before":null,"after":{}}]}');
INSERT INTO public.audit_texts VALUES (13, 'released', '{"reason":"Broken"}');
INSERT INTO public.call_tags VALUES ('released', 'label:charge:ch_1', 'call_01a2c9b1447fff621f56bd9eaf84db2f');
INSERT INTO public.call_tags VALUES ('released', 'label:charge:ch_3', 'call_01a2c9b144ca4cfcf8d5ef25cb0bac78');
INSERT INTO public.call_tags VALUES ('released', 'label:charge:ch_4', 'call_01a2c9b144e0464bc66599b4ca2d87ba');
INSERT INTO public.call_tags VALUES ('released', 'rule:large', 'call_01a2c9b144e0464bc66599b4ca2d87ba');
INSERT INTO public.calls VALUES ('call_01a2c9b14260a50bf5a78cc479722450', 'released', 'run-1', 0, 'agent-1', 'pay', 'd93c01a252eba6c7a367d2ee87ffe3fb', 'done', 'succeeded', true, 'call_01a2c9b14260a50bf5a78cc479722450', NULL, '2026-12-31 01:22:47.057725+00', '2026-12-31 01:22:47.088083+00', '{"id":"call_01a2c9b14260a50bf5a78cc479722450","project":"released","run_id":"run-1","index":0,"agent":"agent-1","tool":"pay","tool_version":2,"tier":"financial","terms":"3975cf2638b96aacfb99242d844a27b8","fingerprint":"d93c01a252eba6c7a367d2ee87ffe3fb","likeness":"acfcb33d28020b7056b39783e820eff9","amount":"20.5","cost_usd":"0","created_at":1798680167.049047,"updated_at":1798680167.078983,"state":"done","verdict":{"status":"ok","retryable":false,"terminate":false,"executed":"yes","message":null,"next_action":null,"progress":true},"attempts":1,"charge":[1798680167.049047,["financial"],"20.5","0"],"place":0,"answered_at":1798680167.078983,"exclusive":true,"sender":"call_01a2c9b14260a50bf5a78cc479722450","sent_at":1798680167.049047,"timeout_seconds":30.0}', '{"charge":"ch_é","amount":20.5}', '{"refund": "re_1"}', 'acfcb33d28020b7056b39783e820eff9', NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b142b5a025e38008e54014998b', 'released', 'run-1', 1, 'agent-1', 'pay', '2472d2d7bcea96d4a789bc7a8beea8b7', 'held', 'unsettled', true, NULL, '2027-01-01 00:22:47.103345+00', '2026-12-31 01:22:47.104768+00', '2026-12-31 01:22:47.104768+00', '{"id":"call_01a2c9b142b5a025e38008e54014998b","project":"released","run_id":"run-1","index":1,"agent":"agent-1","tool":"pay","tool_version":2,"tier":"financial","terms":"3975cf2638b96aacfb99242d844a27b8","fingerprint":"2472d2d7bcea96d4a789bc7a8beea8b7","likeness":"296b2055d1ccddade406d60b17d9a711","subject":"387d88f5bf8f8966ef476c2cc304fe28","amount":"500","cost_usd":"0","created_at":1798680167.103345,"updated_at":1798680167.103345,"state":"held","verdict":{"status":"pending_approval","retryable":true,"terminate":false,"executed":"no","message":"Held for a person, and not carried out yet. The amount, 500, is above the 100 that needs no approval.","next_action":"Tell the user that this step waits for a person''s approval, and go on with work that does not depend on it. To learn the outcome, send exactly the same call again later. Do not change it or split it up."},"due_at":1798762967.103345,"charge":[1798680167.103345,["financial"],"500","0"],"place":1,"escalation":{"id":"esc_01a2c9b142b5a025e38008e54014998b_1","number":1,"kind":"approval","state":"pending","reason":"The amount, 500, is above the 100 that needs no approval.","holds":["approval"],"grantable":["approval"],"needs":[{}],"created_at":1798680167.103345,"expires_at":1798766567.103345},"stopped_by":"approval","exclusive":true}', '{"charge":"ch_é","amount":500}', NULL, '296b2055d1ccddade406d60b17d9a711', NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b142cd05abce40972e9bca72e2', 'released', 'run-1', 2, 'agent-1', 'pay', 'e82f9204e92a61dd9728727fc3cd5444', 'held', 'unsettled', true, NULL, '2027-01-01 00:22:47.155114+00', '2026-12-31 01:22:47.161664+00', '2026-12-31 01:22:47.161664+00', '{"id":"call_01a2c9b142cd05abce40972e9bca72e2","project":"released","run_id":"run-1","index":2,"agent":"agent-1","tool":"pay","tool_version":2,"tier":"financial","terms":"3975cf2638b96aacfb99242d844a27b8","fingerprint":"e82f9204e92a61dd9728727fc3cd5444","likeness":"a79882152b42758db59e998c5f1a8ca7","subject":"387d88f5bf8f8966ef476c2cc304fe28","amount":"30","cost_usd":"0","created_at":1798680167.155114,"updated_at":1798680167.155114,"state":"held","verdict":{"status":"pending_approval","retryable":true,"terminate":false,"executed":"no","message":"Held for a person, and not carried out yet. It is about the same thing as call_01a2c9b142b5a025e38008e54014998b, which waits for a person.","next_action":"Tell the user that this step waits for a person''s approval, and go on with work that does not depend on it. To learn the outcome, send exactly the same call again later. Do not change it or split it up."},"due_at":1798762967.155114,"charge":[1798680167.155114,["financial"],"30","0"],"place":2,"escalation":{"id":"esc_01a2c9b142cd05abce40972e9bca72e2_1","number":1,"kind":"approval","state":"pending","reason":"It is about the same thing as call_01a2c9b142b5a025e38008e54014998b, which waits for a person.","holds":["same_subject"],"about":"call_01a2c9b142b5a025e38008e54014998b","needs":[{}],"created_at":1798680167.155114,"expires_at":1798766567.155114},"stopped_by":"same_subject","exclusive":true}', '{"charge":"ch_é","amount":30}', NULL, 'a79882152b42758db59e998c5f1a8ca7', NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b143079dba8aa179068a58d513', 'released', 'closed', 0, 'agent-1', 'find', 'f2f424ff8a213b7b015729835dc15f9b', 'done', NULL, false, NULL, NULL, '2026-12-31 01:22:47.186688+00', '2026-12-31 01:22:47.186688+00', '{"id":"call_01a2c9b143079dba8aa179068a58d513","project":"released","run_id":"closed","index":0,"agent":"agent-1","tool":"find","tool_version":1,"tier":"read_only","terms":"2310ed7461a159d33b25d3fa67957aa9","fingerprint":"f2f424ff8a213b7b015729835dc15f9b","cost_usd":"0","created_at":1798680167.185083,"updated_at":1798680167.185083,"state":"done","verdict":{"status":"invalid_arguments","retryable":false,"terminate":false,"executed":"no","message":"The arguments for find are not valid. arguments: \"query\" is a required property.","next_action":"Nothing was done. Correct what the message names, then call again. If you lack a value, ask the user for it rather than guessing."},"stopped_by":"screening","screened_out":true,"frees_key":true}', '{}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b143178d474cc4b47b1eb2c27f', 'released', 'looping', 0, 'agent-1', 'find', '6a6234d781fb48c1b1aa1e91f4c7f510', 'done', NULL, false, 'call_01a2c9b143178d474cc4b47b1eb2c27f', NULL, '2026-12-31 01:22:47.196578+00', '2026-12-31 01:22:47.211793+00', '{"id":"call_01a2c9b143178d474cc4b47b1eb2c27f","project":"released","run_id":"looping","index":0,"agent":"agent-1","tool":"find","tool_version":1,"tier":"read_only","terms":"2310ed7461a159d33b25d3fa67957aa9","fingerprint":"6a6234d781fb48c1b1aa1e91f4c7f510","cost_usd":"0","created_at":1798680167.194856,"updated_at":1798680167.209501,"state":"done","verdict":{"status":"ok","retryable":false,"terminate":false,"executed":"yes","message":null,"next_action":null,"progress":true},"attempts":1,"charge":[1798680167.194856,["read_only"],null,"0"],"place":0,"answered_at":1798680167.209501,"sender":"call_01a2c9b143178d474cc4b47b1eb2c27f","sent_at":1798680167.194856,"timeout_seconds":30.0}', '{"query":"x"}', '{"found": []}', NULL, NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b143416302516c9aa10509d8e9', 'released', 'looping', 1, 'agent-1', 'find', '6a6234d781fb48c1b1aa1e91f4c7f510', 'done', NULL, false, 'call_01a2c9b143416302516c9aa10509d8e9', NULL, '2026-12-31 01:22:47.250879+00', '2026-12-31 01:22:47.262943+00', '{"id":"call_01a2c9b143416302516c9aa10509d8e9","project":"released","run_id":"looping","index":1,"agent":"agent-1","tool":"find","tool_version":1,"tier":"read_only","terms":"2310ed7461a159d33b25d3fa67957aa9","fingerprint":"6a6234d781fb48c1b1aa1e91f4c7f510","cost_usd":"0","created_at":1798680167.233958,"updated_at":1798680167.261211,"state":"done","verdict":{"status":"ok","retryable":false,"terminate":false,"executed":"yes","message":null,"next_action":null},"attempts":1,"charge":[1798680167.233958,["read_only"],null,"0"],"place":1,"loop":{"severity":"low","kind":"repeat","steps":[{"index":0,"tool":"find"},{"index":1,"tool":"find"}],"signal":"repeat"},"answered_at":1798680167.261211,"sender":"call_01a2c9b143416302516c9aa10509d8e9","sent_at":1798680167.233958,"timeout_seconds":30.0}', '{"query":"x"}', '{"found": []}', NULL, NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b1436eafec9e9f92fd340035cd', 'released', 'looping', 2, 'agent-1', 'find', '6a6234d781fb48c1b1aa1e91f4c7f510', 'done', NULL, false, 'call_01a2c9b1436eafec9e9f92fd340035cd', NULL, '2026-12-31 01:22:47.280326+00', '2026-12-31 01:22:47.287513+00', '{"id":"call_01a2c9b1436eafec9e9f92fd340035cd","project":"released","run_id":"looping","index":2,"agent":"agent-1","tool":"find","tool_version":1,"tier":"read_only","terms":"2310ed7461a159d33b25d3fa67957aa9","fingerprint":"6a6234d781fb48c1b1aa1e91f4c7f510","cost_usd":"0","created_at":1798680167.27932,"updated_at":1798680167.286842,"state":"done","verdict":{"status":"ok","retryable":false,"terminate":false,"executed":"yes","message":"Calls 0, 1 and 2 (find) got the same answer each time.","next_action":"Change your approach, or such calls will be refused. Use the answer that you already have. If you are waiting for it to change, tell the user, rather than asking again at once."},"attempts":1,"charge":[1798680167.27932,["read_only"],null,"0"],"place":2,"tallied":["loop_warned"],"loop":{"severity":"moderate","kind":"repeat","steps":[{"index":0,"tool":"find"},{"index":1,"tool":"find"},{"index":2,"tool":"find"}],"signal":"repeat"},"answered_at":1798680167.286842,"sender":"call_01a2c9b1436eafec9e9f92fd340035cd","sent_at":1798680167.27932,"timeout_seconds":30.0}', '{"query":"x"}', '{"found": []}', NULL, NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b1447fff621f56bd9eaf84db2f', 'released', 'rules', 0, 'agent-1', 'refund', '020681cccb23bba389165c7acdf65c23', 'done', 'succeeded', true, 'call_01a2c9b1447fff621f56bd9eaf84db2f', NULL, '2026-12-31 01:22:47.559188+00', '2026-12-31 01:22:47.590269+00', '{"id":"call_01a2c9b1447fff621f56bd9eaf84db2f","project":"released","run_id":"rules","index":0,"agent":"agent-1","tool":"refund","tool_version":1,"tier":"financial","terms":"795d96fe1cb6f3846b0028da07e88073/0/sealed","fingerprint":"020681cccb23bba389165c7acdf65c23","likeness":"062510c24c98b91e8a76814d35407fb5","labels":{"charge":"ch_1"},"amount":"5","cost_usd":"0","created_at":1798680167.554131,"updated_at":1798680167.589031,"state":"done","verdict":{"status":"ok","retryable":false,"terminate":false,"executed":"yes","message":null,"next_action":null,"progress":true},"attempts":1,"charge":[1798680167.554131,["financial"],"5","0"],"counts":[["once","13f1717e2b1f38550823bc3f8ffde2e3",false,"1",null,"0"]],"counted":true,"place":0,"answered_at":1798680167.589031,"exclusive":true,"sender":"call_01a2c9b1447fff621f56bd9eaf84db2f","sent_at":1798680167.554131,"timeout_seconds":30.0}', '{"tiergate_sealed":"gAAAAABrNa5ngwaFJJj17f_cZ9cnt8oWtxd4tEdRbndw92_Mu2UXpQzUosRa8KTzI9_GthJU_AvGl7ljt6DUdknjdN-X5mrsHXD7ptZXTkmiUZzL6ZZ6PJkkDJkO8jeHGKpddclw9aEi"}', '{"tiergate_sealed":"gAAAAABrNa5n0wyfWteGtUesasV9HMkM_u1Noy3HQWFLLkzgL6-GvARIUE1JFRqsS2Dp1QkWE9nUXSPIGkasHbrfja9Y19vo4Q=="}', '062510c24c98b91e8a76814d35407fb5', NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b144ac1d8354cc1ce791d3d902', 'released', 'rules', 1, 'agent-1', 'refund', '0b496cc565380bd460d9303bc751ba6c', 'done', 'succeeded', true, 'call_01a2c9b144ac1d8354cc1ce791d3d902', NULL, '2026-12-31 01:22:47.601899+00', '2026-12-31 01:22:47.620125+00', '{"id":"call_01a2c9b144ac1d8354cc1ce791d3d902","project":"released","run_id":"rules","index":1,"agent":"agent-1","tool":"refund","tool_version":1,"tier":"financial","terms":"795d96fe1cb6f3846b0028da07e88073/0/sealed","fingerprint":"0b496cc565380bd460d9303bc751ba6c","likeness":"39eff4325cf48e3c01d4b7a587cdfcdf","amount":"6","erased":true,"cost_usd":"0","created_at":1798680167.600778,"updated_at":1798680167.619226,"state":"done","verdict":{"status":"ok","retryable":false,"terminate":false,"executed":"yes","message":null,"next_action":null,"progress":true},"attempts":1,"charge":[1798680167.600778,["financial"],"6","0"],"counts":[["once","6ca57b35ed96a68d0c07c47534210afa",false,"1",null,"0"]],"counted":true,"place":1,"answered_at":1798680167.619226,"exclusive":true,"sender":"call_01a2c9b144ac1d8354cc1ce791d3d902","sent_at":1798680167.600778,"timeout_seconds":30.0,"write_before":"call_01a2c9b1447fff621f56bd9eaf84db2f"}', '{}', '"[erased]"', '39eff4325cf48e3c01d4b7a587cdfcdf', NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b144e0464bc66599b4ca2d87ba', 'released', 'rules', 3, 'agent-1', 'refund', 'bd9db8081911257b2c534f5e87d67ee1', 'held', 'unsettled', true, NULL, '2027-01-01 00:22:47.650644+00', '2026-12-31 01:22:47.653917+00', '2026-12-31 01:22:47.834016+00', '{"id":"call_01a2c9b144e0464bc66599b4ca2d87ba","project":"released","run_id":"rules","index":3,"agent":"agent-1","tool":"refund","tool_version":1,"tier":"financial","terms":"795d96fe1cb6f3846b0028da07e88073/0/sealed","fingerprint":"bd9db8081911257b2c534f5e87d67ee1","likeness":"f5597668d1272eb9be8401c2f4e620f3","subject":"f35f15539d6eb988dc1c37556add1c03","labels":{"charge":"ch_4"},"amount":"2000","cost_usd":"0","created_at":1798680167.650644,"updated_at":1798680167.833068,"state":"held","verdict":{"status":"pending_approval","retryable":true,"terminate":false,"executed":"no","message":"Held for a person, and not carried out yet. The rule large holds this call. The amount, 2,000, is above the 100 that needs no approval.","next_action":"Tell the user that this step waits for a person''s approval, and go on with work that does not depend on it. To learn the outcome, send exactly the same call again later. Do not change it or split it up."},"due_at":1798762967.650644,"charge":[1798680167.650644,["financial"],"2000","0"],"counts":[["once","cd28c5ece44227d827a94fe919cca14a",false,"1",null,"0"]],"counted":true,"place":3,"escalation":{"id":"esc_01a2c9b144e0464bc66599b4ca2d87ba_1","number":1,"kind":"approval","state":"pending","reason":"The rule large holds this call. The amount, 2,000, is above the 100 that needs no approval.","holds":["rule:large","approval"],"grantable":["rule:large","approval"],"needs":[{"count":2},{}],"votes":[{"by":"approver-1","names":["approver-1"],"at":1798680167.833068,"review_id":"review_01a2c9b1459772014197adb9b2116309"}],"created_at":1798680167.650644,"expires_at":1798766567.650644},"review_id":"review_01a2c9b1459772014197adb9b2116309","stopped_by":"rules","rules":["large"],"exclusive":true}', '{"tiergate_sealed":"gAAAAABrNa5nnvAPA2L3qFp6ZGOgI4RNsEpeWvv8SDZgv8Jvzuc5niLP6_hn_PPIvj5FM495ZyfMg3yzeyfCdy-ZmGeLFQrqTVpNLpCIm6KutaYwzlKkUvm2qD6jrWsvBDfQxw-YNsQ3"}', NULL, 'f5597668d1272eb9be8401c2f4e620f3', NULL, NULL, NULL);
INSERT INTO public.calls VALUES ('call_01a2c9b144ca4cfcf8d5ef25cb0bac78', 'released', 'rules', 2, 'agent-1', 'refund', '7e3e2db5e03052d1849ae8471c5fe4d1', 'done', 'succeeded', true, 'claim_01a2c9b145241f5dcabf67887cdb141e', NULL, '2026-12-31 01:22:47.633546+00', '2026-12-31 01:22:47.73635+00', '{"id":"call_01a2c9b144ca4cfcf8d5ef25cb0bac78","project":"released","run_id":"rules","index":2,"agent":"agent-1","tool":"refund","tool_version":1,"tier":"financial","terms":"795d96fe1cb6f3846b0028da07e88073/0/sealed","fingerprint":"7e3e2db5e03052d1849ae8471c5fe4d1","likeness":"7a55dfb7d87bb3d58d4a95b44451f40a","subject":"47f2ddac30fb6682353a4cd4430ddd94","labels":{"charge":"ch_3"},"amount":"200","cost_usd":"0","created_at":1798680167.63031,"updated_at":1798680167.735113,"state":"done","verdict":{"status":"ok","retryable":false,"terminate":false,"executed":"yes","message":null,"next_action":null,"progress":true},"attempts":1,"charge":[1798680167.718213,["financial"],"200","0"],"counts":[["once","e06c77cac53385594bd2b5df09e2d0f9",false,"1",null,"0"]],"counted":true,"place":3,"escalation":{"id":"esc_01a2c9b144ca4cfcf8d5ef25cb0bac78_1","number":1,"kind":"approval","state":"approved","reason":"The amount, 200, is above the 100 that needs no approval.","holds":["approval"],"grantable":["approval"],"needs":[{}],"votes":[{"by":"approver-1","names":["approver-1"],"at":1798680167.693559,"grant":{"scope":"run","seconds":3600.0},"review_id":"review_01a2c9b1450bba6aa4f649817549c894"}],"grant_id":"grant_01a2c9b144ca4cfcf8d5ef25cb0bac78_1","created_at":1798680167.63031,"expires_at":1798766567.63031,"decided_by":"approver-1","decided_at":1798680167.693559},"waived":["approval"],"votes":[{"by":"approver-1","names":["approver-1"],"at":1798680167.693559,"grant":{"scope":"run","seconds":3600.0},"review_id":"review_01a2c9b1450bba6aa4f649817549c894"}],"review_id":"review_01a2c9b1450bba6aa4f649817549c894","stopped_by":"approval","answered_at":1798680167.735113,"exclusive":true,"sender":"claim_01a2c9b145241f5dcabf67887cdb141e","sent_at":1798680167.718213,"timeout_seconds":30.0,"write_before":"call_01a2c9b144ac1d8354cc1ce791d3d902"}', '{"tiergate_sealed":"gAAAAABrNa5na-G0UbfQwrKblJ31jFkxdMBdfTqORiFd00MZrVIVAVJ1bKh2FVHyR4CzJ44ZL7SBOluESc1SgQO8u4agCRRkBJSA82H79_aWIjQXDwUWkC-BXY_PQVJpS3wauE1M4HZ_"}', '{"tiergate_sealed":"gAAAAABrNa5nUxTX4CSBLlyQzAK9JIBbGsdu-bOWVNJI7BKXHTxyjvNOXSNChebtVo8p0hInCmsCsLtWz7ozVtWLMa4KhZrJiw=="}', '7a55dfb7d87bb3d58d4a95b44451f40a', NULL, NULL, NULL);
INSERT INTO public.erasures VALUES ('erasure_01a2c9b145b64c06911496f1884cc1bd', 'released', 'charge', NULL, NULL, 'admin-1', '2026-12-31 01:22:47.87489+00', '2026-12-31 01:22:48.150916+00', 1, 0, true, '{}', '{}');
INSERT INTO public.escalations VALUES ('esc_01a2c9b142b5a025e38008e54014998b_1', 'released', 'run-1', 'call_01a2c9b142b5a025e38008e54014998b', 'approval', 60, 'pending', '2026-12-31 01:22:47.103345+00', '{"id":"esc_01a2c9b142b5a025e38008e54014998b_1","number":1,"kind":"approval","state":"pending","reason":"The amount, 500, is above the 100 that needs no approval.","holds":["approval"],"grantable":["approval"],"needs":[{}],"created_at":1798680167.103345,"expires_at":1798766567.103345}', '387d88f5bf8f8966ef476c2cc304fe28', NULL, DEFAULT);
INSERT INTO public.escalations VALUES ('esc_01a2c9b142cd05abce40972e9bca72e2_1', 'released', 'run-1', 'call_01a2c9b142cd05abce40972e9bca72e2', 'approval', 60, 'pending', '2026-12-31 01:22:47.155114+00', '{"id":"esc_01a2c9b142cd05abce40972e9bca72e2_1","number":1,"kind":"approval","state":"pending","reason":"It is about the same thing as call_01a2c9b142b5a025e38008e54014998b, which waits for a person.","holds":["same_subject"],"about":"call_01a2c9b142b5a025e38008e54014998b","needs":[{}],"created_at":1798680167.155114,"expires_at":1798766567.155114}', '387d88f5bf8f8966ef476c2cc304fe28', NULL, DEFAULT);
INSERT INTO public.escalations VALUES ('esc_01a2c9b144ca4cfcf8d5ef25cb0bac78_1', 'released', 'rules', 'call_01a2c9b144ca4cfcf8d5ef25cb0bac78', 'approval', 60, 'approved', '2026-12-31 01:22:47.63031+00', '{"id":"esc_01a2c9b144ca4cfcf8d5ef25cb0bac78_1","number":1,"kind":"approval","state":"approved","reason":"The amount, 200, is above the 100 that needs no approval.","holds":["approval"],"grantable":["approval"],"needs":[{}],"votes":[{"by":"approver-1","names":["approver-1"],"at":1798680167.693559,"grant":{"scope":"run","seconds":3600.0},"review_id":"review_01a2c9b1450bba6aa4f649817549c894"}],"grant_id":"grant_01a2c9b144ca4cfcf8d5ef25cb0bac78_1","created_at":1798680167.63031,"expires_at":1798766567.63031,"decided_by":"approver-1","decided_at":1798680167.693559}', '47f2ddac30fb6682353a4cd4430ddd94', NULL, DEFAULT);
INSERT INTO public.escalations VALUES ('esc_01a2c9b144e0464bc66599b4ca2d87ba_1', 'released', 'rules', 'call_01a2c9b144e0464bc66599b4ca2d87ba', 'approval', 60, 'pending', '2026-12-31 01:22:47.650644+00', '{"id":"esc_01a2c9b144e0464bc66599b4ca2d87ba_1","number":1,"kind":"approval","state":"pending","reason":"The rule large holds this call. The amount, 2,000, is above the 100 that needs no approval.","holds":["rule:large","approval"],"grantable":["rule:large","approval"],"needs":[{"count":2},{}],"votes":[{"by":"approver-1","names":["approver-1"],"at":1798680167.833068,"review_id":"review_01a2c9b1459772014197adb9b2116309"}],"created_at":1798680167.650644,"expires_at":1798766567.650644}', 'f35f15539d6eb988dc1c37556add1c03', NULL, DEFAULT);
INSERT INTO public.followed_calls VALUES ('call_01a2c9b142b5a025e38008e54014998b', 'run-1', 'released', '2472d2d7bcea96d4a789bc7a8beea8b7', 'infinity', '["pay",0,0,0,true,false,null,0,["agent-1"],null,null]');
INSERT INTO public.followed_calls VALUES ('call_01a2c9b142cd05abce40972e9bca72e2', 'run-1', 'released', 'e82f9204e92a61dd9728727fc3cd5444', 'infinity', '["pay",0,0,0,true,false,null,0,["agent-1"],null,null]');
INSERT INTO public.followed_calls VALUES ('call_01a2c9b144ca4cfcf8d5ef25cb0bac78', 'rules', 'released', '7e3e2db5e03052d1849ae8471c5fe4d1', 'infinity', '["refund",0,0,0,true,false,null,0,["agent-1"],null,null]');
INSERT INTO public.followed_calls VALUES ('call_01a2c9b144e0464bc66599b4ca2d87ba', 'rules', 'released', 'bd9db8081911257b2c534f5e87d67ee1', 'infinity', '["refund",0,0,0,true,false,null,0,["agent-1"],null,null]');
INSERT INTO public.grants VALUES ('grant_01a2c9b144ca4cfcf8d5ef25cb0bac78_1', 'released', 'run:rules', 'refund', '2026-12-31 02:22:47.693559+00', '{"id":"grant_01a2c9b144ca4cfcf8d5ef25cb0bac78_1","project":"released","terms":{"scope":"run","seconds":3600.0},"holds":["approval"],"votes":[{"by":"approver-1","names":["approver-1"],"at":1798680167.693559,"grant":{"scope":"run","seconds":3600.0},"review_id":"review_01a2c9b1450bba6aa4f649817549c894"}],"created_at":1798680167.693559,"expires_at":1798683767.693559,"escalation_id":"esc_01a2c9b144ca4cfcf8d5ef25cb0bac78_1","agent":"agent-1","run_id":"rules","on_behalf_of":null,"tool":"refund","tool_digest":"795d96fe1cb6f3846b0028da07e88073","tier":"financial","amount":"200","currency":null}');
INSERT INTO public.idempotency_keys VALUES ('released', 'agent-1', 'key-1', 'call_01a2c9b14260a50bf5a78cc479722450', '2027-01-30 01:22:47.049047+00');
INSERT INTO public.ledger_key VALUES (1, 'gAAAAABrNa5mMuLf6_etaDdgv3MTz61oHxxDFGq_fDlNysNsVE732EFpoXhhh9qwCpA6EzAXGOt7EV3vVpaLLnGY9eECa-GEiG44qdAjdno4ebmT3me0tslgK3bjdz8JoQXxrtGCBexnWjTh67mnuII1oYYa1qSancacEo0VAKpuI1Q_z5osDg-eXBluVFd5yIwDNp_bbmHp');
INSERT INTO public.limit_totals VALUES ('13f1717e2b1f38550823bc3f8ffde2e3', 1);
INSERT INTO public.limit_totals VALUES ('6ca57b35ed96a68d0c07c47534210afa', 1);
INSERT INTO public.limit_totals VALUES ('cd28c5ece44227d827a94fe919cca14a', 1);
INSERT INTO public.limit_totals VALUES ('e06c77cac53385594bd2b5df09e2d0f9', 1);
INSERT INTO public.policy_versions VALUES ('released', 1, '{"tiers":{"communication":{"max_calls_per_run":7}}}', 'admin-1', '2026-12-31 01:22:46.518926+00');
INSERT INTO public.projects VALUES ('released', 11, true);
INSERT INTO public.revocations VALUES ('released', 'jti', 'N-V-dC7TKPSAX7XYKphLkw', 'admin-1', '2026-12-31 01:22:48.269201+00', NULL);
INSERT INTO public.runs VALUES ('released', 'closed', 'agent-1', 'closed', '2026-12-31 01:22:47.178848+00', '2026-12-31 01:22:48.236011+00', '{"format":1,"project":"released","id":"closed","agent":"agent-1","created_at":1798680167.185083,"first_caller":"agent-1","ended":"closed","end_reason":"agent-1 closed it.","counted":1,"active_at":1798680167.185083,"heard_at":1798680167.185083,"tools":["find"],"calls":1,"last_call_at":1798680167.185083}', NULL, '{find}', NULL, NULL, '\x9c9093c400c40000c4000000a13000c2c09192cef2f424ff82a5696e64657800a4746f6f6ca466696e64cb41dacd6b99cbd86680', '{"outcome":"done","artifacts":{"plan":"A"}}', '\x93cecb473b98949200009200009200009200009c9093c400c40000c4000000a13000c2c09192cef2f424ff82a5696e64657800a4746f6f6ca466696e64cb41dacd6b99cbd86680');
INSERT INTO public.runs VALUES ('released', 'looping', 'agent-1', 'active', '2026-12-31 01:22:47.194275+00', '2026-12-31 01:22:47.287513+00', '{"format":1,"project":"released","id":"looping","agent":"agent-1","created_at":1798680167.194856,"first_caller":"agent-1","counted":3,"seconds":0.092,"cost_usd":"0","active_at":1798680167.286842,"heard_at":1798680167.286842,"loop":{"severity":"moderate","kind":"repeat","steps":[{"index":0,"tool":"find"},{"index":1,"tool":"find"},{"index":2,"tool":"find"}],"signal":"repeat"},"last_progress":{"at":1798680167.209501,"index":0,"what":"find"},"severity":"moderate","tools":["find"],"called":{"find":true},"calls":3,"last_call_at":1798680167.27932,"scope_calls":{"read_only":3},"scope_seconds":{"read_only":0.05}}', 'moderate', '{find}', NULL, NULL, '\x9c9093c400c40000c4000000a13000c2c0900080', NULL, '\x93ce461e61fa949200009200009200009200009c93dc001600a466696e64a9726561645f6f6e6c79ce6a6234d7c420000000000000000000000000002000000000000000000000000000000000000000ce665d81a9ce665d81a9c2c2c2c2cb41dacd6b99cc7885cb41dacd6b99cd6877c00001c2c2c2c2c2dc001601a466696e64a9726561645f6f6e6c79ce6a6234d7c420000000000000000000000000002000000000000000000000000000000000000000ce665d81a9ce665d81a9c2c2c2c2cb41dacd6b99cef92bcb41dacd6b99d0b7aec00005c2c2c2c2c2dc001602a466696e64a9726561645f6f6e6c79ce6a6234d7c420000000000000000000000000002000000000000000000000000000000000000000ce665d81a9ce665d81a9c2c2c2c2cb41dacd6b99d1e061cb41dacd6b99d25b9fc00005c2c3c2c2c293c424d734626aa9815d6668ae356bd734626aa9815d6668ae356bd734626aa9815d6668ae356bc40003c40476db8e5003cb41dacd6b99cd6877a13000c2c090cb000000000000000080');
INSERT INTO public.runs VALUES ('released', 'run-1', 'host-1', 'active', '2026-12-31 01:22:46.919724+00', '2026-12-31 01:22:47.161664+00', '{"format":1,"project":"released","id":"run-1","agent":"host-1","created_at":1798680166.933009,"agents":["agent-1"],"first_caller":"agent-1","goal":"Refund","budget":{"max_calls":50,"max_seconds":null,"max_tokens":null,"max_cost_usd":null},"counted":3,"seconds":0.054,"cost_usd":"0","active_at":1798680167.155114,"waiting":true,"heard_at":1798680167.155114,"last_progress":{"at":1798680167.078983,"index":0,"what":"pay"},"tools":["pay"],"called":{"pay":true},"calls":3,"last_call_at":1798680167.155114,"scope_calls":{"financial":3},"scope_seconds":{"financial":0.03},"spend":{"pay":"550.5"},"last_write":"call_01a2c9b14260a50bf5a78cc479722450","last_write_made_at":1798680167.049047,"landed":{"other":1},"encounters":{"call_01a2c9b142b5a025e38008e54014998b":["pay",0,0,0,true,false,null,0.0,["agent-1"],null,null],"call_01a2c9b142cd05abce40972e9bca72e2":["pay",0,0,0,true,false,null,0,["agent-1"],null,null]}}', NULL, '{pay}', '{agent-1}', NULL, '\x9c9093c400c40000c4000000a13000c2c0900080', NULL, '\x93ce461e61fa949200009200009200009200009c91dc001600a3706179a966696e616e6369616cced93c01a2c4200000004000000000000000000000000000000000100000000000000000000004cea492b1bbce2e6a57c0ce22be4464c2c2c2c2cb41dacd6b99c32396cb41dacd6b99c50e0fc00000c2c2c2c2c293c40ca2013cd96444be2268ae356bc40001c40858142c5b61ff93c201cb41dacd6b99c50e0fa13000c2c090cb000000000000000080');
INSERT INTO public.runs VALUES ('released', 'rules', 'agent-1', 'active', '2026-12-31 01:22:47.553608+00', '2026-12-31 01:22:47.834016+00', '{"format":1,"project":"released","id":"rules","agent":"agent-1","created_at":1798680167.554131,"first_caller":"agent-1","counted":4,"seconds":0.076,"cost_usd":"0","active_at":1798680167.650644,"waiting":true,"heard_at":1798680167.650644,"last_progress":{"at":1798680167.735113,"index":2,"what":"refund"},"tools":["refund"],"called":{"refund":true},"calls":4,"last_call_at":1798680167.650644,"scope_calls":{"financial":4},"scope_seconds":{"financial":0.07},"spend":{"refund":"2211"},"last_write":"call_01a2c9b144ca4cfcf8d5ef25cb0bac78","last_write_made_at":1798680167.63031,"landed":{"other":4},"encounters":{"call_01a2c9b144ca4cfcf8d5ef25cb0bac78":["refund",0,0,0,true,false,null,0.0,["agent-1"],null,null],"call_01a2c9b144e0464bc66599b4ca2d87ba":["refund",0,0,0,true,false,null,0.0,["agent-1"],null,null]}}', NULL, '{refund}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.servers VALUES ('released', 'docs', '{"url":"http://127.0.0.1:18417/mcp","prompts":true}', NULL, NULL, 1);
INSERT INTO public.switches VALUES ('released', 'tool', 'draw', '"Broken"', 'admin-1', '2026-12-31 01:22:48.250769+00');
INSERT INTO public.tallies VALUES ('released', '2026-12-31', 'host-1', '', 'run_opened', 1, 0, 0);
INSERT INTO public.tallies VALUES ('released', '2026-12-31', 'agent-1', 'find', 'loop_warned', 1, 0, 0);
INSERT INTO public.tallies VALUES ('released', '2026-12-31', 'agent-1', '', 'run_opened', 3, 0, 0);
INSERT INTO public.tiergate_version VALUES ('0007');
INSERT INTO public.tool_versions VALUES ('released', 'pay', 1, '{"tier":"financial","description":"","title":"","meta":{},"input_schema":{"type":"object"},"output_schema":null,"upstream":{"kind":"http","url":"http://127.0.0.1:18417/pay","method":"POST","headers":{},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]},"spend":null,"cost_usd":0,"idempotent":false,"polling":false,"repeatable":null,"errors":[],"redact":[],"policy":{},"lookups":{},"labels":{},"rules":{},"limits":{},"set":{},"compare":{},"approvers":null,"verify":null}', 'admin-1', '2026-12-31 01:22:46.624695+00');
INSERT INTO public.tool_versions VALUES ('released', 'pay', 2, '{"tier":"financial","description":"","title":"","meta":{},"input_schema":{"type":"object"},"output_schema":null,"upstream":{"kind":"http","url":"http://127.0.0.1:18417/pay","method":"POST","headers":{"Key":"********"},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]},"spend":{"amount":"/amount","approve_above":100},"cost_usd":0,"idempotent":false,"polling":false,"repeatable":null,"errors":[],"redact":[],"policy":{},"lookups":{},"labels":{},"rules":{},"limits":{},"set":{},"compare":{},"approvers":null,"verify":null}', 'admin-1', '2026-12-31 01:22:46.68836+00');
INSERT INTO public.tool_versions VALUES ('released', 'find', 1, '{"tier":"read_only","description":"","title":"","meta":{},"input_schema":{"required":["query"]},"output_schema":null,"upstream":{"kind":"http","url":"http://127.0.0.1:18417/find","method":"POST","headers":{},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]},"spend":null,"cost_usd":0,"idempotent":false,"polling":false,"repeatable":null,"errors":[],"redact":[],"policy":{},"lookups":{},"labels":{},"rules":{},"limits":{},"set":{},"compare":{},"approvers":null,"verify":null}', 'admin-1', '2026-12-31 01:22:46.752657+00');
INSERT INTO public.tool_versions VALUES ('released', 'shell', 1, '{"tier":"compute","description":"","title":"","meta":{},"input_schema":{"type":"object"},"output_schema":null,"upstream":{"kind":"local"},"spend":null,"cost_usd":0,"idempotent":false,"polling":false,"repeatable":null,"errors":[],"redact":[],"policy":{},"lookups":{},"labels":{},"rules":{},"limits":{},"set":{},"compare":{},"approvers":null,"verify":null}', 'admin-1', '2026-12-31 01:22:46.808668+00');
INSERT INTO public.tool_versions VALUES ('released', 'draw', 1, '{"tier":"mutation","description":"","title":"","meta":{},"input_schema":{"type":"object"},"output_schema":null,"upstream":{"kind":"mcp","url":"http://127.0.0.1:18417/mcp","tool":null,"headers":{},"oauth":null,"tls":null,"command":null,"env":{},"cwd":null,"server":null,"session":null,"pin":null,"on_drift":null},"spend":null,"cost_usd":0,"idempotent":false,"polling":false,"repeatable":null,"errors":[],"redact":[],"policy":{},"lookups":{},"labels":{},"rules":{},"limits":{},"set":{},"compare":{},"approvers":null,"verify":null}', 'admin-1', '2026-12-31 01:22:46.861832+00');
INSERT INTO public.tool_versions VALUES ('released', 'refund', 1, '{"tier":"financial","description":"","title":"","meta":{},"input_schema":{"type":"object"},"output_schema":null,"upstream":{"kind":"http","url":"http://127.0.0.1:18417/refund","method":"POST","headers":{},"oauth":null,"sigv4":null,"tls":null,"idempotency_header":null,"key_seconds":3600,"body":"json","placement":{},"credential_placement":{},"reply_headers":[]},"spend":{"amount":"/amount","approve_above":100},"cost_usd":0,"idempotent":false,"polling":false,"repeatable":null,"errors":[],"redact":["/card"],"policy":{},"lookups":{},"labels":{"charge":"args.charge"},"rules":{"large":{"approvers":{"count":2},"when":"args.amount > 1000","then":"hold"}},"limits":{"once":{"per":["charge"],"max_calls":1}},"set":{},"compare":{},"approvers":null,"verify":null}', 'admin-1', '2026-12-31 01:22:47.505415+00');
INSERT INTO public.tools VALUES ('released', 'pay', 2, '{"tier":"financial","upstream":{"kind":"http","url":"http://127.0.0.1:18417/pay","headers":{"Key":"********"}},"spend":{"amount":"/amount","approve_above":100}}', 'gAAAAABrNa5m-gYkgrnVZGPKO7SvIVxJtm-AL7B1_-EMHAKTqssjC2jYYyciM0HkEAXfcSsO9vR_dhxZIJLO2BZBZIdPDiScRrGvpwU7Gx-D6U5pHtCnEgPxVvwFAk6YuaZp3UWaTEH_qnSHXEAa93je5oncdeTl2Q==', NULL);
INSERT INTO public.tools VALUES ('released', 'find', 1, '{"tier":"read_only","input_schema":{"required":["query"]},"upstream":{"kind":"http","url":"http://127.0.0.1:18417/find"}}', NULL, NULL);
INSERT INTO public.tools VALUES ('released', 'shell', 1, '{"tier":"compute","upstream":{"kind":"local"}}', NULL, NULL);
INSERT INTO public.tools VALUES ('released', 'draw', 1, '{"tier":"mutation","upstream":{"kind":"mcp","url":"http://127.0.0.1:18417/mcp"}}', NULL, NULL);
INSERT INTO public.tools VALUES ('released', 'refund', 1, '{"tier":"financial","upstream":{"kind":"http","url":"http://127.0.0.1:18417/refund"},"spend":{"amount":"/amount","approve_above":100},"redact":["/card"],"labels":{"charge":"args.charge"},"rules":{"large":{"approvers":{"count":2},"when":"args.amount > 1000","then":"hold"}},"limits":{"once":{"per":["charge"],"max_calls":1}}}', NULL, NULL);
INSERT INTO public.webhooks VALUES ('hook_01a2c9b147874fd6053996e46c0949e8', 'released', 'http://127.0.0.1:18417', 'gAAAAABrNa5o1uEEEvUfD_vDaR1CGFTiRqlVrIjKKtgeLk-tKxRDtC5J-9e8rSu3qRh1efh53Iu2yLkwYuhqfPK9M4FB1ZSGUtzXcoq4gPegVK0ZzjA931iuSb3f8oTuy7_4nptQ7tmSFJBJ_x0dJ9XNXng7xhLjYWpl7MlsVHX6wvWS-T2o3CpjZ01yLEZ0_DVsCXezQypFvMn8EpaHkDLMu9_JxNczYBvlHdSTauKGe-J_71UZJmvkEsmvU-Ucf7wyt_CM_SjE', 'standard', NULL, 60, 'admin-1', false, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL);
SELECT pg_catalog.setval('public.audit_log_id_seq', 15, true);
SELECT pg_catalog.setval('public.limit_changes_id_seq', 1, false);
SELECT pg_catalog.setval('public.outbox_id_seq', 1, false);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (project, name);
ALTER TABLE ONLY public.applied_manifests
    ADD CONSTRAINT applied_manifests_pkey PRIMARY KEY (project, digest);
ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_texts
    ADD CONSTRAINT audit_texts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.call_tags
    ADD CONSTRAINT call_tags_pkey PRIMARY KEY (project, tag, call_id);
ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT erasures_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.escalations
    ADD CONSTRAINT escalations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.followed_calls
    ADD CONSTRAINT followed_calls_pkey PRIMARY KEY (call_id, run_id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (project, agent, key);
ALTER TABLE ONLY public.ledger_key
    ADD CONSTRAINT ledger_key_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.limit_changes
    ADD CONSTRAINT limit_changes_pkey PRIMARY KEY (key, due_at, id);
ALTER TABLE ONLY public.limit_totals
    ADD CONSTRAINT limit_totals_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.mcp_sessions
    ADD CONSTRAINT mcp_sessions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.oauth_clients
    ADD CONSTRAINT oauth_clients_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pins
    ADD CONSTRAINT pins_pkey PRIMARY KEY (project, tool);
ALTER TABLE ONLY public.policy_versions
    ADD CONSTRAINT policy_versions_pkey PRIMARY KEY (project, version);
ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (call_id);
ALTER TABLE ONLY public.releases
    ADD CONSTRAINT releases_pkey PRIMARY KEY (project, name);
ALTER TABLE ONLY public.revocations
    ADD CONSTRAINT revocations_pkey PRIMARY KEY (project, kind, value);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (project, id);
ALTER TABLE ONLY public.servers
    ADD CONSTRAINT servers_pkey PRIMARY KEY (project, name);
ALTER TABLE ONLY public.slack_invitations
    ADD CONSTRAINT slack_invitations_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.slack_links
    ADD CONSTRAINT slack_links_pkey PRIMARY KEY (project, team_id, user_id);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (client, key);
ALTER TABLE ONLY public.switches
    ADD CONSTRAINT switches_pkey PRIMARY KEY (project, kind, name);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (project, day, agent, tool, what);
ALTER TABLE ONLY public.tiergate_version
    ADD CONSTRAINT tiergate_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.tool_versions
    ADD CONSTRAINT tool_versions_pkey PRIMARY KEY (project, name, version);
ALTER TABLE ONLY public.tools
    ADD CONSTRAINT tools_pkey PRIMARY KEY (project, name);
ALTER TABLE ONLY public.webhook_threads
    ADD CONSTRAINT webhook_threads_pkey PRIMARY KEY (webhook_id, escalation_id);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
CREATE INDEX accounts_of_person ON public.accounts USING btree (project, person);
CREATE INDEX audit_log_by_project ON public.audit_log USING btree (project, id);
CREATE INDEX audit_log_by_target ON public.audit_log USING btree (project, target, id);
CREATE INDEX call_tags_of_call ON public.call_tags USING btree (call_id);
CREATE INDEX calls_due ON public.calls USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX calls_edited ON public.calls USING btree (asked, project) WHERE (asked IS NOT NULL);
CREATE UNIQUE INDEX calls_in_run ON public.calls USING btree (project, run_id, index);
CREATE INDEX calls_near_twins_in_run ON public.calls USING btree (likeness, project, run_id, standing, updated_at) WHERE ((likeness IS NOT NULL) AND (standing IS NOT NULL));
CREATE INDEX calls_near_twins_of_agent ON public.calls USING btree (likeness, project, agent, standing, updated_at) WHERE ((likeness IS NOT NULL) AND (standing IS NOT NULL));
CREATE UNIQUE INDEX calls_one_twin_under_way ON public.calls USING btree (fingerprint, project, agent, public.tiergate_person(document)) WHERE (exclusive AND (state <> 'done'::text));
CREATE INDEX calls_twins_in_run ON public.calls USING btree (fingerprint, project, run_id, standing, updated_at) WHERE (standing IS NOT NULL);
CREATE INDEX calls_twins_of_agent ON public.calls USING btree (fingerprint, project, agent, standing, updated_at) WHERE (standing IS NOT NULL);
CREATE INDEX erasures_due ON public.erasures USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX escalations_by_decision ON public.escalations USING btree (project, decided_at, id) WHERE (state <> 'pending'::text);
CREATE INDEX escalations_by_state ON public.escalations USING btree (project, state, created_at, id);
CREATE INDEX escalations_by_time ON public.escalations USING btree (project, created_at, id);
CREATE INDEX escalations_in_run ON public.escalations USING btree (project, run_id);
CREATE INDEX escalations_inbox ON public.escalations USING btree (project, risk DESC, created_at, id) WHERE (state = 'pending'::text);
CREATE INDEX escalations_of_subject ON public.escalations USING btree (subject, project, state, created_at) WHERE (subject IS NOT NULL);
CREATE UNIQUE INDEX escalations_one_pending_for_a_call ON public.escalations USING btree (call_id) WHERE (state = 'pending'::text);
CREATE INDEX followed_calls_of_run ON public.followed_calls USING btree (fingerprint, project, run_id, needed_until);
CREATE INDEX grants_of_holder ON public.grants USING btree (project, holder, tool, expires_at);
CREATE INDEX idempotency_keys_of_call ON public.idempotency_keys USING btree (call_id);
CREATE INDEX mcp_sessions_live ON public.mcp_sessions USING btree (used_at) WHERE (session IS NOT NULL);
CREATE INDEX outbox_of_thread ON public.outbox USING btree (webhook_id, thread, id) WHERE (thread IS NOT NULL);
CREATE INDEX outbox_of_webhook ON public.outbox USING btree (webhook_id, id);
CREATE INDEX pins_due ON public.pins USING btree (due_at);
CREATE INDEX runs_by_agent ON public.runs USING btree (project, agent, created_at, id);
CREATE INDEX runs_by_member ON public.runs USING gin (agents) WHERE (agents IS NOT NULL);
CREATE INDEX runs_by_state ON public.runs USING btree (project, state, created_at, id);
CREATE INDEX runs_by_time ON public.runs USING btree (project, created_at, id);
CREATE INDEX runs_due ON public.runs USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX webhooks_of_project ON public.webhooks USING btree (project);
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit_log FOR EACH STATEMENT EXECUTE FUNCTION public.tiergate_refuse_change();
CREATE TRIGGER text_apart BEFORE INSERT ON public.audit_log FOR EACH ROW WHEN ((new.detail ~ '"(reason|when)":"(\\.|[^"\\])*"'::text)) EXECUTE FUNCTION public.tiergate_keep_text_apart();
ALTER TABLE ONLY public.followed_calls
    ADD CONSTRAINT followed_calls_call_id_fkey FOREIGN KEY (call_id) REFERENCES public.calls(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.webhook_threads
    ADD CONSTRAINT webhook_threads_webhook_id_fkey FOREIGN KEY (webhook_id) REFERENCES public.webhooks(id) ON DELETE CASCADE;
