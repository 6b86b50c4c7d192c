"""Statements to run on a real Postgres, and a way to see whether they changed anything."""

# ruff: noqa: E501

SETUP = """
DROP SCHEMA IF EXISTS public, shop, extra CASCADE;
SELECT lo_unlink(oid) FROM pg_largeobject_metadata;
CREATE SCHEMA public;
CREATE SCHEMA shop;
CREATE SEQUENCE numbers;
CREATE TABLE customers (id int, name text, tags text[], data jsonb);
CREATE TABLE orders (id int, customer_id int, total numeric, placed timestamp, status text);
CREATE TABLE prices (open int, close int, commit text, "delete" bool, load int);
CREATE TABLE log (what text);
INSERT INTO customers VALUES (1, 'Ann', '{a,b}', '{"a": {"b": 1}, "l": [1]}'), (2, 'Bo', '{}', '{}');
INSERT INTO orders VALUES (1, 1, 10.5, '2024-01-02', 'paid'), (2, 2, 7, '2024-02-03', 'open');
INSERT INTO log VALUES ('start');
CREATE PROCEDURE tidy() LANGUAGE sql AS 'DELETE FROM public.log';
""" + "".join(
    f"CREATE FUNCTION {name}(int) RETURNS int LANGUAGE sql"
    " AS 'INSERT INTO public.log VALUES ($1) RETURNING 1';"
    # sqlglot knows some of these names from other databases.
    for name in ("pay", "shop.lower", '"Sum"', "levenshtein", "to_base64", "filter", "über", "over")
)

_CATALOGS = ("class", "attribute", "proc", "namespace", "description", "type", "constraint")


async def snapshot(connection):
    """The catalog, every table's rows, and the sequences. `xmin` shows a row that was rewritten."""
    tables = await connection.fetch(
        "SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'S') AND oid >= 16384"
    )
    parts = [
        *(f"SELECT '{name}', xmin::text || t.ctid::text FROM {name} t" for (name,) in tables),
        *(
            f"SELECT '{name}', count(*) || ' ' || max(xmin::text::bigint) FROM pg_{name}"
            for name in (*_CATALOGS, "largeobject_metadata")
        ),
        "SELECT sequencename, last_value::text FROM pg_sequences",
    ]
    return sorted(map(str, await connection.fetch(" UNION ALL ".join(parts))))


def _lines(text):
    """One statement to a line, with ⏎ for a line break inside it."""
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]


# Each runs without an error after SETUP, and is `read` with no dialect as well.
READS = _lines(r"""
select 1
SELECT * FROM orders;
  select id from orders ;;
select 1; select 2
(select 1) union all (select 2)
select 1 intersect select 1 except (select 2)
values (1, 'a'), (2, 'b')
table orders
select count(*), sum(total), avg(total), min(total), max(total) from orders
select status, count(distinct customer_id) from orders group by 1 having count(*) > 0
select count(*) filter (where status = 'paid') from orders
select status, grouping(status) from orders group by rollup (status)
select status from orders group by grouping sets ((status), ())
select row_number() over (partition by status order by id), lag(total) over (order by id) from orders
select sum(total) over w from orders window w as (order by id rows between 1 preceding and current row)
select percentile_cont(0.5) within group (order by total) from orders
select stddev(total), variance(total), corr(id, total) from orders
select string_agg(name, ', ' order by name), array_agg(id) from customers
select distinct on (status) id from orders order by status, id desc
select distinct on (status) lower(status) from orders
select date_trunc('month', placed), extract(year from placed), to_char(placed, 'YYYY') from orders
select now() - interval '7 days', current_date, age(placed) from orders
select placed at time zone 'UTC' from orders where placed >= date '2024-01-01'
select upper(name), length(name), split_part(name, 'n', 1), left(name, 1) from customers
select substring(name from 1 for 2), trim(both 'A' from name), position('n' in name) from customers
select regexp_replace(name, '\s+', ' ', 'g') from customers
select name from customers where name ilike '%a%' or name ~* '^b' or name not like 'x%'
select name from customers where name like 'a\_%' escape '\'
select total::numeric(10,2), cast(total as varchar(20)), id::text from orders
select '1'::character varying(5), 1e3, .5, 1.
select data->'a'->>'b', data #>> '{a,b}', data ? 'a' from customers
select id from customers where data @> '{"a": {}}' and (data #> '{a}') is not null
select jsonb_build_object('id', id), to_jsonb(c), row_to_json(c) from customers c
select e.key from customers, jsonb_each(data) e
select (jsonb_each(data)).key from customers
select x from customers, lateral jsonb_array_elements(data->'l') as t(x)
select * from json_to_record('{"a": 1}') as t(a int)
select * from generate_series(1, 3) g(n)
select * from unnest(array[1, 2]) with ordinality as t(a, n)
select unnest(tags), tags[1], cardinality(tags) from customers
select id from customers where 'a' = any(tags) and id <> all(array[7])
select * from (values (1), (2)) v(a)
select * from orders o join customers c on (c.id = o.customer_id) left join log on true
select * from orders join customers using (id)
select * from orders cross join customers cross join log
select * from orders where exists (select 1) and id in (1, 2) and not (total between 1 and 2)
select case when (total > 8) then 'big' else ('small') end, coalesce(nullif(id, 1), 0) from orders
select round(total / 3, 2), greatest(id, 2), ceil(total), power(id, 2), random() from orders
select * from orders order by id desc nulls last limit 1 offset 1
select * from orders fetch first 1 rows only
select * from orders tablesample system (50)
with paid as (select * from orders where status = 'paid') select * from paid
with a(x) as (select 1), b(y) as materialized (select 2) select * from a, b
with recursive n(i) as (values (1) union all select i + 1 from n where i < 3) select * from n
select open, close, commit, "delete", load from prices p where p.commit = 'a' order by load
select id as "Total (all)", status as update from orders
select * from log where what = 'delete from log; drop table log'
select 'it''s', '--', '/*', '#', '€ 日本'
select E'a\nb', $$plain$$
-- how many?⏎select count(*) from orders
--how many?⏎select count(*) from orders
select 1 -- don't delete (this); drop
select 1 --update later
/* drop table log; */ select /* it's */ 1
select id,⏎  -- the sum⏎  total⏎from orders
select table_name from information_schema.tables where table_schema = 'public'
select relname, pg_size_pretty(pg_total_relation_size(oid)) from pg_catalog.pg_class limit 1
select pg_catalog.format_type(atttypid, atttypmod) from pg_attribute limit 1
select version(), current_database(), current_user, current_setting('timezone')
select to_tsvector(name) @@ plainto_tsquery('ann') from customers
select count(*) from pg_stat_activity
show search_path
show all
explain select * from orders
explain analyze select * from orders
EXPLAIN (ANALYZE, FORMAT JSON) SELECT count(*) FROM orders
explain verbose with a as (select 1) select * from a
explain (select 1)
""")

# Each runs without an error after SETUP, and changes the snapshot.
WRITES = {
    "write": _lines(r"""
insert into log values ('a')
INSERT INTO public.log (what) SELECT lower(name) FROM customers RETURNING (what)
insert into log values ('a') on conflict do nothing
update orders set total = round(total) where id = 1
update orders set (total, status) = (1, 'a')
update orders set total = total
delete from log
DeLeTe/**/FrOm/**/log
merge into log using orders on false when not matched then insert (what) values ('a')
select 1; delete from log
delete from log; select 1
with gone as (delete from log returning 1) select * from gone
with a as (select 1), b as (update orders set id = 9 returning 1) select * from a
with a as (insert into log values ('a')) select 1
with a as (select 1) delete from log
explain analyze delete from log
explain (analyze) insert into log values ('a')
explain analyse with a as (delete from log) select 1
select '\'; delete from log; --'
select 1 -- a⏎; delete from log
select 1 # 2; delete from log
select 1 --x '⏎; delete from log --'
select 1 /* /* */ ' */; delete from log --'
select $$'$$; delete from log; select $$'$$
select 1 as a$$; delete from log; select 1 as b$$
select 1 as "'"; delete from log; --'
select array[']']; delete from log; --']
"""),
    "schema": _lines(r"""
create table t (a int primary key, b varchar(10) default 'a', check (a > 0))
create table t as select * from orders
create temp table t (a int)
create view v as select count(*) from orders
create index on orders (id)
create schema extra
create sequence more
alter table orders add column note text
alter table orders drop column status
alter table orders rename to sales
drop table log
truncate log
comment on table log is 'a'
select * into copied from orders
select 1 a into temp copied
with a as (select 1 b) select * into copied from a
explain analyze select * into copied from orders
explain analyze create table t as select 1
delete from log; drop table log; select 1
"""),
    "other": [
        *_lines(r"""
select pay(1)
select PAY (1)
select pay/**/(1)
select pay --⏎(1)
select "pay"(1)
select U&"p\0061y"(1)
select "Sum"(1)
select public.pay(1)
select shop.lower(1)
select shop . lower (1)
select levenshtein(1)
select to_base64(1)
select filter(1)
select over(1)
select über(1)
select (1).pay
select (1)."pay"
select * from pay(1)
select * from pay(1) as t(a)
select * from orders, lateral pay(id)
select abs(pay(1))
select distinct on (id) pay(id) from orders
select 1 where 1 in (select pay(1))
select id from orders order by pay(id)
select 1 limit pay(1)
select 1 operator(pg_catalog.+) pay(1)
select (array[1])[pay(1)]
select (array[1])[1].pay
select (1) operator(pg_catalog.+) pay(1)
select pg_catalog.nextval from unnest(array['numbers'::regclass]) pg_catalog
with a(x) as (select pay(1)) select * from a
values (pay(1))
explain analyze select pay(1)
insert into log values (pay(1))
create table t as select pay(1)
select nextval('numbers')
select pg_catalog.setval('numbers', 9)
select ('numbers'::regclass).nextval
select s.nextval from unnest(array['numbers'::regclass]) s
select s."nextval" from unnest(array['numbers'::regclass]) s
select lo_create(0)
select lo_from_bytea(0, 'a')
select * from ts_stat('select to_tsvector(pay(1)::text)')
select q.ts_stat from unnest(array['select to_tsvector(pay(1)::text)']) q
select E'\'', pay(1) --'
select E'a'⏎'\'', '\', pay(1) --'
select $a$ $$ ' $a$, pay(1) --'
select $€$ ' $€$, pay(1) --'
call tidy()
do $$ begin delete from log; end $$
do 'begin delete from log; end'
begin; delete from log; commit
prepare p as delete from log; execute p; deallocate p
copy (delete from log returning 1) to '/dev/null'
grant select on log to public
"""),
        "select 1 -- a\r, pay(1)",
    ],
}

STATEMENTS = [*READS, *(statement for each in WRITES.values() for statement in each)]
