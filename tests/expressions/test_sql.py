"""A text is `read` only if no database could change anything by running it."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.database.connection import connect
from policies.expressions.sql import KINDS, MAX_DEPTH, MAX_LENGTH, MAX_TOKENS, sql_kind
from tests.expressions.statements import READS, SETUP, STATEMENTS, WRITES, snapshot

ALL_WRITES = [(statement, kind) for kind, each in WRITES.items() for statement in each]


@pytest.fixture(scope="module")
async def database(postgres):
    connection = await connect(await postgres.create_database())
    yield connection
    await connection.close()


@pytest.mark.parametrize("statement", READS)
def test_an_ordinary_query_is_a_read(statement):
    assert (sql_kind(statement), sql_kind(statement, "postgres")) == ("read", "read")


@pytest.mark.parametrize(("statement", "kind"), ALL_WRITES)
def test_a_write_has_its_kind_and_no_lower_one_without_a_dialect(statement, kind):
    assert sql_kind(statement, "postgres") == kind
    assert KINDS.index(sql_kind(statement)) >= KINDS.index(kind)


async def test_nothing_classed_as_a_read_changes_postgres(database):
    await database.execute(SETUP)
    before = await snapshot(database)
    reads = [s for s in STATEMENTS if "read" in (sql_kind(s), sql_kind(s, "postgres"))]
    assert len(STATEMENTS) >= 150
    assert reads
    for statement in reads:
        await database.execute(statement)
        assert await snapshot(database) == before, statement


async def test_each_listed_write_does_change_postgres(database):
    for statement, _ in ALL_WRITES:
        await database.execute(f"DISCARD TEMP; {SETUP}")
        before = await snapshot(database)
        await database.execute(statement)
        assert await snapshot(database) != before, statement


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("postgres", "select * from t where a = $1"),
        ("mysql", "select `order`, ifnull(a, 0) from `my db`.`t` where b = ? limit 1, 2"),
        ("mysql", "select date_format(a, '%Y'), if(a, 1, 2), truncate(a, 2) from t # the rest"),
        ("mysql", "select date_add(a, interval 1 day), group_concat(a separator ',') from t"),
        ("mysql", r"select 'it\'s', j->>'$.a' from t use index (i)"),
        ("mysql", "select /*+ MAX_EXECUTION_TIME(1000) */ 1"),
        ("mysql", "# the prices\nselect `update`, `Price (USD)` from t"),
        ("mysql", "show create table t"),
        ("mysql", "show full columns from t like 'a%'"),
        ("mysql", "describe `db`.t;"),
        ("mysql", "explain format=json select 1"),
        ("sqlite", "PRAGMA table_info(orders)"),
        ("sqlite", "pragma main.index_list('orders');"),
        ("sqlite", "explain query plan select strftime('%Y', a) from [my table] where b = :b"),
        ("sqlite", "select json_extract(a, '$.b[#-1]'), julianday('now') from t"),
        ("tsql", "select top 5 [my name], dateadd(day, -1, getdate()) from dbo.t with (nolock)"),
        (
            "tsql",
            "select top (5) isnull(a, N'b'), convert(varchar(10), c, 120) from t where d = @d",
        ),
    ],
)
def test_each_databases_own_reads_are_reads(dialect, statement):
    assert (sql_kind(statement, dialect), sql_kind(statement)) == ("read", "read")


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        *(("postgres", f"select * from t for {how}") for how in ("update", "share", "key share")),
        ("postgres", "select pg_terminate_backend(1)"),
        ("postgres", "select set_config('a', 'b', false)"),
        ("postgres", "select pg_sleep(9)"),
        ("postgres", "select * from dblink('a', 'b') as t(a int)"),
        ("postgres", "select query_to_xml('select 1', true, true, '')"),
        ("postgres", "select * from json_to_record('{}') as (a int), pay(1) as (b int)"),
        ("mysql", "select 1 /*! , pay(1) */"),
        ("mysql", "select 1 /*M! , pay(1) */"),
        ("mysql", "select 1 --pay(1)"),
        ("mysql", "select 1 --é, pay(1)"),
        ("mysql", "select 1 # '\n, pay(1) -- '"),
        ("mysql", r"select '\'', pay(1) -- '"),
        ("mysql", r'select "\"", pay(1) -- "'),
        ("mysql", "select 1 as `'`, pay(1) -- '"),
        ("mysql", "select 1 /* /* */, pay(1) -- */"),
        ("mysql", "select 1count(1)"),
        ("mysql", "select sleep(9)"),
        ("mysql", "select @a := 1"),
        ("mysql", "select a from t into outfile 'a'"),
        ("mysql", "select a into @a from t"),
        ("mysql", "select * from t lock in share mode"),
        ("mysql", "select next value for numbers"),
        ("mysql", "select numbers.nextval"),
        ("mysql", "show tables where pay(1)"),
        ("mysql", "describe analyze delete from t"),
        ("sqlite", "select load_extension('a')"),
        ("sqlite", "pragma user_version = 2"),
        ("sqlite", "pragma journal_mode(wal)"),
        ("sqlite", "with a as (select 1) replace into t select * from a"),
        ("tsql", "select 1 drop table t"),
        ("tsql", "select 1 shutdown"),
        ("tsql", "select 1.shutdown"),
        ("tsql", "select 1shutdown"),
        ("tsql", "select 1 commit"),
        ("tsql", "# 1 drop table t\nselect 1"),
        ("tsql", "select 1 exec pay 7"),
        ("tsql", "select 1 delete t"),
        ("tsql", "select 1 set rowcount 1"),
        ("tsql", "select 1 [a]]'] delete t --']"),
        ("tsql", "select * from t with (updlock)"),
        ("tsql", "select * from openquery(a, 'b')"),
    ],
)
def test_what_has_an_effect_on_one_database_is_no_read(dialect, statement):
    assert "read" not in (sql_kind(statement, dialect), sql_kind(statement))


@pytest.mark.parametrize(
    "statement",
    [
        "select 1 as [']; delete from t; --']",
        "select 1 as `'`; delete from t; --'",
        "select 1 /* /* */; delete from t; -- */",
        "select 1 -- \r'\n; delete from t; --'",
    ],
)
def test_what_changes_sqlite_is_no_read(statement):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"create table t as select 1; {statement}")
        assert database.execute("select * from t").fetchall() == []
    assert "read" not in (sql_kind(statement, "sqlite"), sql_kind(statement))


@pytest.mark.parametrize(
    "text",
    [
        *("", " ;", "-- a", "hello", "select from where", "select (1", "select 'a", "select 1 /*"),
        *("select 1\0", "select \ud800", "insert into", "set a = 1", "begin", "vacuum", "- 1"),
        *("copy t from stdin", "create extension a", "select 1 \\gexec", "select 1; listen a"),
    ],
    ids=ascii,
)
def test_what_is_not_understood_is_other_and_is_not_logged(text, caplog):
    assert (sql_kind(text), sql_kind(text, "postgres"), caplog.text) == ("other", "other", "")


@pytest.mark.parametrize("verb", ["replace", "insert ignore", "insert or replace"])
def test_each_way_to_insert_is_a_write(verb):
    assert sql_kind(f"{verb} into t (a) values (1)") == "write"


def test_a_dialect_narrows_the_functions_and_the_readings():
    assert sql_kind("select ifnull(a, 1)", "postgres") == "other"
    assert [sql_kind("select $$; drop table t; $$", d) for d in ("postgres", None)] == [
        "read",
        "other",
    ]


@pytest.mark.parametrize("name", ["PostgreSQL", "MySQL", "sqlite", "TSQL", "mssql"])
def test_a_dialect_has_its_usual_spellings(name):
    assert sql_kind("select 1", name) == "read"


def test_an_unknown_dialect_is_named():
    with pytest.raises(ValueError, match="postgers"):
        sql_kind("select 1", "postgers")


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda n: "select 1".ljust(n), MAX_LENGTH),
        (lambda n: "select 1" + ";" * (n - 2), MAX_TOKENS),
        (lambda n: f"select {'(' * n}1{')' * n}", MAX_DEPTH),
    ],
)
def test_a_text_past_a_limit_is_other(make, limit):
    assert (sql_kind(make(limit)), sql_kind(make(limit + 1))) == ("read", "other")


def test_the_parser_may_not_backtrack_for_ever():
    assert sql_kind("select 1 from t" + " join u" * 60) == "other"


@given(st.lists(st.sampled_from(" ".join(STATEMENTS).split(" ")), max_size=12))
def test_any_text_gets_a_kind(words):
    assert sql_kind(" ".join(["select", *words])) in KINDS
