"""How risky a text of SQL is. This classifies: only the database's own grants protect.

Databases disagree on where a string or a comment ends. So the text is split as each would split
it, and the riskiest reading counts. sqlglot must also be able to parse one of the readings.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

MAX_LENGTH = 50_000
MAX_TOKENS = 2_000
MAX_DEPTH = 20
# sqlglot backtracks, and would take seconds over sixteen nested calls of `date`.
MAX_PARSER_STEPS = 5_000
_MAX_CACHED_LENGTH = 2_000

KINDS = ("read", "write", "schema", "other")
_READ, _WRITE, _SCHEMA, _OTHER = range(4)
DIALECTS = {"postgres": "postgres", "postgresql": "postgres", "pg": "postgres"}
DIALECTS |= {"mysql": "mysql", "mariadb": "mysql", "sqlite": "sqlite", "sqlite3": "sqlite"}
DIALECTS |= {"tsql": "tsql", "t-sql": "tsql", "mssql": "tsql", "sqlserver": "tsql"}

_SINGLE, _DOUBLE, _TICKED = (f"{q}(?:[^{q}]|{q}{q})*+{q}" for q in "'\"`")
_SINGLE_ESCAPED, _DOUBLE_ESCAPED = (rf"{q}(?:[^{q}\\]|\\.|{q}{q})*+{q}" for q in "'\"")
_LINE = r"[^\r\n]*+(?=\r?\n|\Z)"
_MYSQL_COMMENT = rf"(?:#|--(?![!-~]|[^\0-\x7f])){_LINE}|/\*(?![!+]|M!).*?\*/|/\*\+[\w\s(),@.]*\*/"
_MYSQL_DOUBT = r"#|--(?![!-~]|[^\0-\x7f])|/\*(?:[!+]|M!)"
# A dialect, and its comments, strings, quoted names, and marks that cannot be read for sure.
# MySQL has three rows, as its settings change what a backslash and a double quote mean.
_SPLITS = (
    (
        "postgres",
        f"--{_LINE}",
        rf"[eE]{_SINGLE_ESCAPED}(?!\s*(?:'|--))|{_SINGLE}|(?P<tag>\$(?!\d)\w*\$).*?(?:(?P=tag)|\Z)",
        _DOUBLE,
        r"--|[eE]'|[uU]&\"",
    ),
    ("mysql", _MYSQL_COMMENT, f"{_SINGLE_ESCAPED}|{_DOUBLE_ESCAPED}", _TICKED, _MYSQL_DOUBT),
    ("mysql", _MYSQL_COMMENT, _SINGLE_ESCAPED, f"{_TICKED}|{_DOUBLE}", _MYSQL_DOUBT),
    ("mysql", _MYSQL_COMMENT, _SINGLE, f"{_TICKED}|{_DOUBLE}", _MYSQL_DOUBT),
    (
        "sqlite",
        rf"--{_LINE}|/\*.*?\*/",
        # A parameter such as `$a(')` may hold a quote.
        rf"{_SINGLE}|[$@:#][\w$](?:[\w$]|::)*+(?:\([^ \t-\r)]*+\)?)?",
        rf"{_DOUBLE}|{_TICKED}|\[[^\]]*+(?:\]|\Z)",
        "--",
    ),
    ("tsql", f"--{_LINE}", rf"{_SINGLE}|\$[-+.]+", rf"{_DOUBLE}|\[(?:[^\]]|\]\])*+(?:\]|\Z)", "--"),
)

# A function may do anything, so only a dialect's own pure ones count. All have the first row.
_PURE = {
    "": """abs avg cast ceiling char coalesce concat concat_ws count cume_dist decimal degrees
        dense_rank exp first_value float floor lag last_value lead log log10 lower ltrim max min
        nullif ntile numeric percent_rank pi power radians rank replace round row_number rtrim
        sign sqrt substring sum trim upper varchar a?(sin|cos|tan) atan2 grouping current_time
        current_timestamp json_(array|object|value|query|exists|arrayagg|objectagg|table)""",
    "postgres": """age array_(agg|append|cat|dims|length|lower|positions?|prepend|remove|replace)
        array_(to_json|to_string|upper) ascii bit_(and|or|length) bool_(and|or) btrim cardinality
        cbrt ceil char(acter)?_length chr clock_timestamp (col|obj)_description corr date div
        covar_(pop|samp) current_(database|schemas?|setting) date_(bin|part|trunc) (de|en)code
        every extract format format_type gen_random_uuid generate_(series|subscripts) greatest
        has_(table|schema|column|database)_privilege initcap interval isfinite least length ln
        jsonb?_(agg|array_elements(_text)?|array_length|build_(array|object)|each(_text)?|typeof)
        jsonb?_(extract_path(_text)?|object_(agg|keys)|(populate|to)_record(set)?|strip_nulls)
        jsonb_(insert|object|pretty|set|path_(exists|match|query(_array|_first)?)) [lr]pad md5
        justify_(days|hours|interval) make_(date|interval|time|timestamp(tz)?) mod mode now pow
        nth_value num_(non)?nulls octet_length overlay percentile_(cont|disc) position random
        pg_(column|database|indexes|relation|table|total_relation)_size pg_(size_pretty|typeof)
        pg_get_(constraintdef|expr|functiondef|indexdef|triggerdef|userbyid|viewdef) repeat sha256
        pg_(backend_pid|blocking_pids|is_in_recovery|table_is_visible) quote_(ident|literal) time
        regexp_(count|like|match(es)?|replace|split_to_(array|table)|substr) reverse row_to_json
        regr_(slope|intercept|r2) split_part starts_with stddev(_pop|_samp)? strpos substr trunc
        string_(agg|to_array|to_table) timestamp timezone translate unnest var_(pop|samp) variance
        to_(char|date|hex|jsonb?|number|regclass|timestamp|tsvector) (plain|websearch_)?to_tsquery
        ts_(rank|headline) (date|ts|tstz|num|int4|int8)range version width_bucket any_value""",
    "mysql": """(add|sub)(date|time) any_value ascii bin_to_uuid bit_(and|or|xor) ceil conv elt
        char(acter)?_length convert(_tz)? cur(date|time) current_(date|user) database date field
        date(diff|_add|_sub|_format) day(name|ofmonth|ofweek|ofyear)? extract find_in_set format
        from_(days|unixtime) greatest group_concat (un)?hex hour if ifnull instr isnull last_day
        json_(contains(_path)?|extract|keys|length|overlaps|search|set|type|unquote|valid) least
        length ln locate [lr]pad makedate match against md5 mid minute mod month(name)? now pow
        nth_value position quarter rand regexp_(instr|like|replace|substr) repeat reverse second
        sec_to_time sha[12] std stddev(_pop|_samp)? str_to_date substr substring_index time user
        time(diff|_format|_to_sec) timestamp(add|diff)? to_days truncate unix_timestamp uuid year
        utc_(date|timestamp) var_(pop|samp) variance version week(day|ofyear)? yearweek interval""",
    "sqlite": """ceil date datetime format glob group_concat hex ifnull iif instr json julianday
        json_(array_length|each|extract|group_(array|object)|set|tree|type|valid) length ln mod
        nth_value pow pragma_(table_x?info|index_(list|info)|foreign_key_list) printf quote random
        sqlite_version strftime string_agg substr time total trunc typeof unicode unixepoch""",
    "tsql": """charindex choose (try_)?(cast|convert|parse) count_big datalength day db_name iif
        date(add|diff|fromparts|name|part|trunc) eomonth format get(utc)?date greatest isdate len
        isjson isnull isnumeric least month newid nvarchar object_(id|name) openjson patindex rand
        percentile_(cont|disc) quotename replicate reverse schema_name stdevp? str stuff varp?
        string_(agg|split) sys(utc)?datetime translate year top apply""",
}
_KEYWORDS = """all and any array as between by case cube distinct else except exists from group
    having i?like in intersect join lateral left limit materialized not offset on or right rollup
    row select sets some then to union using values when where with zone conflict set returning
    insert varying system bernoulli"""
# Brackets that follow a name and call nothing: columns of a WITH or an INSERT, and index hints.
_NOT_CALLS = re.compile(
    r"(?<= )\S++ \( [^()]*+\) (?=as (not )?(materialized )?\( (select|with|values \(|\() )"
    r"|(?<=insert into )(\S+ \. )*+\S+ \( [^()]*+\) |(use|force|ignore) index \( [^()]*+\) "
)
# Postgres reads `x.f` as `f(x)`. These are its own functions of one argument that have effects.
_CALLED_BY_A_DOT = re.compile(
    '"?(nextval|setseed|lo_(creat|import|unlink)|pg_|dblink|ts_stat|brin_|gin_clean)'
)
_VERBS = dict.fromkeys(("select", "with", "values", "(", "show", "#"), _READ)
_VERBS |= dict.fromkeys(("insert", "update", "delete", "merge"), _WRITE)
_VERBS |= dict.fromkeys(("create", "alter", "drop", "truncate", "comment"), _SCHEMA)
# SQL Server needs no semicolon before a statement. Where a value is due, the word is a column.
_VALUE_DUE = "select distinct as by from join on where and or when then . , ( = < > + - /"
_NO_VALUE_DUE = "".join(f"(?<! {re.escape(word)} )" for word in _VALUE_DUE.split())
_SIGNS = (
    (
        _OTHER,
        rf" {_NO_VALUE_DUE}(backup|begin|checkpoint|commit|dbcc|declare|deny|exec|execute|grant|"
        "kill|raiserror|reconfigure|restore|revert|revoke|rollback|save|setuser|shutdown|use|"
        r"updatetext|waitfor|while|writetext|(en|dis)able trigger|add (counter|sig|sens)\S*|"
        "(end|move|get|send on) conversation) ",
    ),
    (_OTHER, " (: =|into (outfile|dumpfile|@)|procedure analyse) "),
    (_OTHER, "^(?!.* (update|alter|create|insert) ).* (?<!character )set "),
    (_OTHER, r' [)\]] \. (?!\*|"?(key|value)"? )'),  # To Postgres, `(1).pay` is `pay(1)`.
    (_SCHEMA, rf" {_NO_VALUE_DUE}(create|alter|drop|truncate (?!\())\b"),
    (_SCHEMA, r"(?<! insert)(?<! merge) into "),
    (
        _WRITE,
        r"(?<! [-.,])(?<! as)(?<! select) (insert|update|delete|merge) | for (key )?share "
        "| (lock in share|next value for|updlock|xlock|tablockx?|holdlock) ",
    ),
)
_EXPLAIN = re.compile(
    r"(explain|describe|desc) (\( (?!select|with)[^()]*\) |(analy[sz]e|verbose|extended|"
    r"query plan|format = \w+) )*+"
)
_LOOKS = re.compile(
    r'(explain|describe|desc) (?!shutdown|checkpoint|reconfigure|commit)[\w"]+ (\. [\w"]+ )*'
    r"|pragma (\w+ \. )?((table_(x?info|list)|index_(x?info|list)|foreign_key_(list|check))"
    r" (\( \S+ \) |= \S+ )?|(database_list|(user|schema)_version|foreign_keys|journal_mode|"
    r"page_(count|size)|(integrity|quick)_check|encoding) )"
)
_UNCLOSED = "'"


def sql_kind(text: str, dialect: str | None = None) -> str:
    """The kind of the riskiest statement. What is not understood is `other`."""
    if dialect is not None:
        dialect = check_dialect(dialect)
    if len(text) > MAX_LENGTH or "\0" in text:
        return "other"
    return KINDS[(_cached_risk if len(text) <= _MAX_CACHED_LENGTH else _risk)(text, dialect)]


def check_dialect(name: str) -> str:
    if name.lower() not in DIALECTS:
        raise ValueError(f"Unknown SQL dialect {name!r}. Use postgres, mysql, sqlite or tsql.")
    return DIALECTS[name.lower()]


def _risk(text: str, dialect: str | None) -> int:
    try:
        readings = dict.fromkeys(
            (split[0], tuple(_statements(text, *split)))
            for split in _SPLITS
            if dialect in (None, split[0])
        )
        statements = {words for _, each in readings for words, _ in each if not _fails(words)}
        risk = max((_risk_of_words(words, dialect) for words in statements), default=_OTHER)
        steps = iter(range(MAX_PARSER_STEPS))
        understood = risk < _OTHER and any(
            each and all(_parses(*statement, name, steps) for statement in each)
            for name, each in readings
        )
    except (ValueError, RecursionError):
        return _OTHER
    return risk if understood else _OTHER


_cached_risk = lru_cache(maxsize=1024)(_risk)


@cache
def _lexer(comment: str, string: str, name: str, doubt: str) -> re.Pattern[str]:
    return re.compile(
        rf"[ \t\r\n\f]*+(?:(?P<comment>{comment})|(?P<string>{string})|(?P<name>{name})"
        rf"|(?P<doubt>{doubt})|(?P<block>/\*)|(?P<unclosed>['\"].*)|(?P<word>[^\W\d][\w$]*+)"
        # `1drop` is a name to MySQL, and two words to SQL Server.
        r"|(?P<number>(?>0x[0-9a-fA-F]+|[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?)(?![\w$]))"
        r"|(?P<mark>(?!\w)[!-~])|(?P<end>\Z)|(?P<stray>.))",
        re.DOTALL,
    )


def _statements(text: str, dialect: str, *marks: str) -> Iterator[tuple[str, str]]:
    """Each statement without its comments and the insides of its strings, in two forms: words
    in lower case with a space after each, and a text for sqlglot."""
    lexer, at, words, sql = _lexer(*marks), 0, "", ""
    for _ in range(MAX_TOKENS + 1):
        match = lexer.match(text, at)
        if not match or not (kind := match.lastgroup) or kind in ("doubt", "stray"):
            break
        at, token = match.end(), match[kind]
        if kind == "block":
            end = _end_of_nested_comment(text, at) if dialect in ("postgres", "tsql") else None
            at, kind = (end, "comment") if end else (len(text), "unclosed")
        if kind == "end" or token == ";":
            if words:
                yield words, sql
            if kind == "end":
                return
            words = sql = ""
        elif kind == "comment":
            sql += " "
        elif kind == "name":
            words += f'"{token[1:-1]}" ' if token[1:-1].isidentifier() else '"" '
            sql += " quoted "
        elif kind in ("string", "unclosed"):
            words += "'' " if kind == "string" else f"{_UNCLOSED} "
            sql += match[0].removesuffix(token) + "'$' "
        else:
            words += f"{token.lower() if token.isascii() else token} "
            sql += match[0]
    raise ValueError("The text is too long, or cannot be split for sure.")


def _end_of_nested_comment(text: str, at: int) -> int | None:
    depth = 1
    for mark in re.compile(r"/\*|\*/").finditer(text, at):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return None


def _fails(words: str) -> bool:
    """Whether a comment or a quote that this database lacks makes the statement an error."""
    return words[0] == "-" or "`" in words


def _explained(words: str) -> str:
    """EXPLAIN may run its statement, so it counts as that statement."""
    words = words[match.end() :] if (match := _EXPLAIN.match(words)) else words
    words = re.sub(r"^(insert or \w+|insert ignore|replace) ", "insert ", words)
    return re.sub("^table ", "select * from ", re.sub("^show create ", "show ", words))


def _risk_of_words(words: str, dialect: str | None) -> int:
    if _LOOKS.fullmatch(words):
        return _READ
    words = _explained(words)
    risk = _VERBS.get(words.partition(" ")[0], _OTHER)
    # A definition has many brackets that call nothing, but it may end in a query.
    evaluated = words.partition(" select ")[2] if risk == _SCHEMA else words
    if not _calls_are_pure(evaluated, dialect):
        return _OTHER
    words = f" {words}".replace(" use index ( ", " ( ")
    return max([risk, *(kind for kind, sign in _SIGNS if re.search(sign, words))])


@cache
def _pure_names(dialect: str | None) -> re.Pattern[str]:
    rows = [row for name, row in _PURE.items() if dialect is None or name in ("", dialect)]
    return re.compile("|".join(" ".join([_KEYWORDS, *rows]).split()))


def _calls_are_pure(text: str, dialect: str | None) -> bool:
    if text.count("pg_catalog") == text.count(" pg_catalog . "):  # Else it may be an alias.
        text = text.replace(" pg_catalog . ", " ")
    words = ["", "", *_NOT_CALLS.sub("_ ", text).split()]
    opened_by: list[str] = []
    for at, word in enumerate(words):
        name, before = words[at - 1], words[at - 2]
        if name == "." and _CALLED_BY_A_DOT.match(word.lower()):
            return False
        # After `DISTINCT ON (a)` or `TOP (1)` comes a value. After other brackets, no call can.
        if word == ")" and opened_by and opened_by.pop() in ("on", "top", "operator"):
            words[at] = ","
        if word == "(":
            opened_by.append(name)
            is_name = re.match(r'"|[^\W\d]', name)
            is_alias = before in ("as", ")", "ordinality")
            is_pure = before not in (".", "$") and _pure_names(dialect).fullmatch(name)
            if len(opened_by) > MAX_DEPTH or (is_name and not is_alias and not is_pure):
                return False
    return True


def _parses(words: str, sql: str, dialect: str, steps: Iterator[int]) -> bool:
    from sqlglot import exp

    if _UNCLOSED in words.split() or _fails(words) or words[0] == "#":
        return False
    if words.startswith("show ") or _LOOKS.fullmatch(words):
        return True
    if explain := _EXPLAIN.match(words):
        sql = re.sub(r"'\$'|\w+|\S", "", sql, count=explain[0].count(" "))
    sql = re.sub(r"(?i)^\s*table\b", "select * from", sql)
    sql = re.sub(r"(?i)^\s*replace\b", "insert", sql)
    language, parser = _parser(dialect)
    try:
        [tree] = parser(steps, dialect=language).parse(language.tokenize(sql), sql)
    except Exception:  # On odd input sqlglot raises more than its own errors.
        return False
    return tree is not None and not tree.find(exp.Command)


@cache
def _parser(dialect: str) -> tuple[Any, Any]:
    from sqlglot import Dialect

    language = Dialect.get_or_raise(dialect)

    class Parser(language.parser_class):  # type: ignore[name-defined,misc]
        def __init__(self, steps: Iterator[int], **options: Any) -> None:
            super().__init__(**options)
            self.steps = steps

        def _advance(self, times: int = 1) -> None:
            if next(self.steps, None) is None:
                raise ValueError("The statement takes too long to parse.")
            super()._advance(times)

        def _warn_unsupported(self) -> None:
            """sqlglot would log the statement."""

    return language, Parser
