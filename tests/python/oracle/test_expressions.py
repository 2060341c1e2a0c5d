"""Generated expressions give the values that DuckDB gives."""

import datetime
import decimal
import math
import random
import subprocess
import sys

import duckdb
import pyarrow as pa
import pytest

import rowsmith

TEXTS = ["", " ", "a", "ab", " a b ", "Hello", "a,b,,c", "é%x", "12", "-3.5", "2024-02-29"]
DOCUMENTS = [
    '{"a": [1, "two", {"b": null}], "c d": "é\\n"}',
    ' {"a": {"0": true}, "a": 2} ',
    "[[], 0.10, -1E-9]",
    "null",
]
LEAVES = {
    "int": ["i", "j", "0", "1", "2", "-3", "CAST(NULL AS BIGINT)"],
    "small": ["j", "0", "1", "2", "-1", "-2", "5"],
    "decimal": ["m", "1.5", "-0.25", "10.00"],
    "double": ["x", "2.5e0", "-1e-1", "0e0"],
    "text": ["s", "u", "'a'", "''", "'b c'", "CAST(NULL AS VARCHAR)"],
    "bool": ["b", "TRUE", "FALSE", "CAST(NULL AS BOOLEAN)"],
    "date": ["d", "DATE '2024-01-31'"],
    "moment": ["w", "TIMESTAMP '1969-12-31 23:59:59.5'"],
    "unit": ["year", "quarter", "month", "week", "day", "hour", "minute", "second"],
    "pattern": ["'a'", "'(a)(,?b)?'", r"'(\w+)\s'", r"'^(-?\d+)'", "'([^,&]*)'", r"'\b(h.)'", "u"],
    "grouped": ["'(a)|b'", "'(a*)'", r"'(\W)'", "'([[:upper:][])'"],
    "format": [
        "'%Y-%m-%d %H:%M:%S.%f'",
        "'%a %-d %b %y, %I%p'",
        "'%A %B %j %g'",
        "'%G%V%u %U%W%w%%'",
    ],
    "readable": ["'%Y%m%d %H:%M:%S.%f'", "'%a %-d %b %y, %I:%M %p'", "'%B %Y'", "'%Y %j'"],
    "document": ["doc", "doc", "(doc -> 'a')", "'[1, [2.50, 1e2], 12345678901234567890123]'"],
    "path": ["'$'", "'a'", "'$.a[0]'", "'$.a[#-1].b'", """'$."c d"'""", "'/a/1'", "1", "-1"],
    "numbers": ["l", "l", "[1, j, NULL]", "r.l"],
    "words": ["['a', s]", "tags"],
    "compare": ["=", "<>", "<", "<=", ">", ">="],
}
ANY_TYPE = """CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} END | CASE {int} WHEN 1 THEN {T} ELSE
    {T} END | coalesce({T}, {T}) | nullif({T}, {T}) | greatest({T}, {T}) | least({T}, {T}, {T}) |
    if({bool}, {T}, {T})"""
TESTS = """{T} {compare} {T} | {T} IS NULL | {T} IS NOT DISTINCT FROM {T} | {T} BETWEEN {T} AND {T}
    | {T} NOT IN ({T}, {T})"""
FORMS = {
    "int": """{int} + {int} | {int} - {int} | {int} * {int} | {int} % 3 | - {int} | abs({int}) |
        CASE WHEN j <> 0 THEN {int} % j END | round({int}, -1) | length({text}) | sign({decimal})
        | strpos({text}, {text}) | CAST({decimal} AS BIGINT) | TRY_CAST(s AS BIGINT) |
        CAST({bool} AS BIGINT) | CAST(x AS BIGINT) | extract({unit} FROM {moment}) | year({date})
        | {date} - {date} | date_diff('{unit}', {moment}, {moment}) | dayofweek({date}) |
        isodow({moment}) | dayofyear({moment}) | extract(dow FROM {moment}) |
        epoch_ms({moment}) % 997 |
        epoch_us({moment}) % 999983 | json_array_length({document}) % 9 | r.n | r['n'] | counts['a']
        | len({numbers}) | {numbers}[{small}] | list_position({numbers}, {small}) |
        list_min({numbers}) | list_max({numbers}) | list_sum({numbers}) | array_length({words})""",
    "decimal": """{decimal} + {decimal} | {decimal} - {int} | m * 1.1 | - {decimal} | m % 1.5 |
        round({decimal}, 1) | floor({decimal}) | ceil({decimal}) | abs({decimal}) |
        CAST(x AS DECIMAL(9, 1)) | CAST({int} AS DECIMAL(18, 2))""",
    "double": """{double} + {int} | {double} * {decimal} | {int} / 4 | {double} / 2e0 |
        round(x, 1) | floor(x) | ceil(x) | abs({double}) | sqrt(abs({double})) | exp(j) |
        ln(abs({double}) + 1) | log10(abs({double}) + 1) | power({double}, 2) | x % 2e0 |
        list_avg({numbers}) | epoch({date})""",
    "text": """lower({text}) | upper({text}) | trim({text}) | ltrim({text}, 'a ') | rtrim({text}) |
        {text} || {text} | concat({text}, {int}, {text}) | substring({text}, {small}) |
        substr({text}, {small}, {small}) | left({text}, {small}) | right({text}, {small}) |
        replace({text}, {text}, {text}) | reverse({text}) | split_part({text}, ',', {small}) |
        lpad({text}, CAST({small} AS INT), 'xy') | rpad({text}, 3, '.') | CAST({int} AS VARCHAR) |
        CAST(m AS VARCHAR) | CAST({date} AS VARCHAR) | CAST({moment} AS VARCHAR) |
        md5({text}) | sha256({text}) | concat_ws({text}, {text}, {int}, {text}) |
        regexp_replace({text}, {pattern}, '$1') | regexp_replace({text}, {grouped}, '<\\1>', 'gi') |
        regexp_extract({text}, {pattern}) | regexp_extract({text}, {grouped}, 1) |
        strftime({moment}, {format}) | dayname({date}) | monthname({moment}) |
        CAST(json_extract({document}, {path}) AS VARCHAR) | {document} ->> {path} | r.inner.s |
        {words}[{small}] | array_to_string({words}, '-') | list_max({words})""",
    "bool": """NOT {bool} | {bool} AND {bool} | {bool} OR {bool} | {bool} IS NOT TRUE |
        {int} IN (0, 1, NULL) | {int} NOT IN (2, 1.5) | {text} IN ('a', '') | {int} {compare}
        {decimal} | {text} LIKE '%a_' | {text} NOT LIKE {text} | {text} ILIKE 'h%' |
        starts_with({text}, {text}) | ends_with({text}, {text}) | contains({text}, {text}) |
        {date} {compare} {moment} | {date} {compare} '2024-01-31' |
        regexp_matches({text}, {pattern}) | regexp_matches({text}, {pattern}, 'i') |
        regexp_full_match({text}, {pattern}) | json_valid({text}) |
        list_contains({numbers}, coalesce(j, 1)) |
        contains({words}, 'a') | i {compare} 7 * 3 - 1.5 | m {compare} 1 + 0.25 |
        NOT x {compare} 1 / 8 | d {compare} DATE '2024-01-31' - 9 | s {compare} lower('AB') |
        d {compare} DATE '2024-01-31' + INTERVAL 1 HOUR | w {compare} make_date(1990, 1, 1)""",
    "date": """{date} + CAST({small} AS INT) | {date} - 1 | CAST({moment} AS DATE) |
        make_date(2024, 2, abs(j) + 26)""",
    "moment": """{moment} + INTERVAL 1 MONTH | {moment} - INTERVAL '36 hours' |
        {date} + INTERVAL 2 YEAR | date_trunc('{unit}', {moment}) | CAST({date} AS TIMESTAMP) |
        epoch_ms(i * 86400123) | make_timestamp(epoch_us({moment})) |
        try_strptime(strftime({moment}, {readable}), {readable}) | try_strptime(s, '%Y-%m-%d') |
        strptime(strftime({moment}, '%d/%m/%y %I%p'), '%d/%m/%y %I%p')""",
    "numbers": """{numbers}[{small}:{small}] | {numbers}[2:] | list_sort({numbers}) |
        list_reverse({numbers}) | list_sort(list_distinct({numbers})) |
        list_concat({numbers}, {numbers}) | list_append({numbers}, {int}) | [{int}, {int}]""",
    "words": """string_split({text}, {text}) | regexp_extract_all({text}, {pattern}) |
        regexp_extract_all({text}, {grouped}, 1) | list_sort({words})""",
}


def forms(of):
    listed = FORMS[of]
    if of not in ("numbers", "words"):
        listed += f" | {ANY_TYPE.replace('{T}', '{' + of + '}')}"
    if of == "bool":
        compared = ["int", "decimal", "text", "date", "moment"]
        listed += "".join(f" | {TESTS.replace('{T}', '{' + each + '}')}" for each in compared)
    return [" ".join(form.split()) for form in " ".join(listed.split()).split(" | ")]


class Generator:
    def __init__(self, chance, depth):
        self.chance, self.depth = chance, depth

    def __getitem__(self, of):
        if of not in FORMS or self.depth == 0 or self.chance.random() < 0.3:
            return self.chance.choice(LEAVES[of])
        return self.fill(self.chance.choice(forms(of)))

    def fill(self, form):
        return f"({form.format_map(Generator(self.chance, self.depth - 1))})"


def sample():
    chance = random.Random(1)
    start = datetime.datetime(2024, 1, 31)
    numbers = pa.list_(pa.int32())
    record = pa.struct({"n": pa.int64(), "l": numbers, "inner": pa.struct({"s": pa.string()})})

    def some_numbers():
        return chance.choices([None, -1, 0, 1, 2], k=chance.randrange(5))

    columns = {
        "i": (pa.int64(), lambda: chance.randint(-150, 150)),
        "j": (pa.int64(), lambda: chance.randint(-3, 3)),
        "m": (pa.decimal128(9, 2), lambda: decimal.Decimal(chance.randint(-80, 80) * 5) / 100),
        "x": (pa.float64(), lambda: chance.randint(-40, 40) / 8),
        "s": (pa.string(), lambda: chance.choice(TEXTS)),
        "u": (pa.string(), lambda: chance.choice(TEXTS)),
        "b": (pa.bool_(), lambda: chance.random() < 0.5),
        "d": (pa.date32(), lambda: start.date() + datetime.timedelta(chance.randint(-40, 40))),
        "w": (pa.timestamp("us"), lambda: start - datetime.timedelta(chance.uniform(0, 3e4))),
        "doc": (pa.string(), lambda: chance.choice(DOCUMENTS)),
        "l": (numbers, some_numbers),
        "tags": (pa.list_(pa.string()), lambda: chance.choices([*TEXTS, None], k=2)),
        "counts": (pa.map_(pa.string(), pa.int64()), lambda: [(chance.choice("ab"), 1), ("c", 2)]),
        "r": (
            record,
            lambda: (chance.randint(0, 9), some_numbers(), chance.choice([None, ("x",)])),
        ),
    }
    arrays = {
        name: pa.array([make() if chance.random() < 0.85 else None for _ in range(40)], of)
        for name, (of, make) in columns.items()
    }
    return pa.table({"n": range(40), **arrays})


def same(ours, theirs):
    if isinstance(ours, float) and theirs is not None:
        return math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=1e-12)
    return ours == theirs


@pytest.mark.parametrize("of", FORMS)
def test_values_and_filters_are_duckdbs(of, path):
    rows, generator = sample(), Generator(random.Random(of), 3)
    expressions = [generator.fill(form) for form in forms(of) for _ in range(5)]
    plain = path.with_name("plain")
    for each in (path, plain):
        rowsmith.write(each, rows, options={"rowsmith.fsync": False})
    # Only the command computes several formulas in one backfill.
    values = [f"--set=v{number} = {expression}" for number, expression in enumerate(expressions)]
    subprocess.run([sys.executable, "-m", "rowsmith", "backfill", path, *values], check=True)
    computed, table = rowsmith.open(path).scan().to_arrow(), rowsmith.open(plain)
    database = duckdb.connect()
    database.from_arrow(rows).create("sample")
    differences = []
    for number, expression in enumerate(expressions):
        ours = computed[f"v{number}"].to_pylist()
        theirs = [row[0] for row in database.execute(f"SELECT {expression} FROM sample").fetchall()]
        pairs = enumerate(zip(ours, theirs, strict=True))
        differences += [(expression, n, pair) for n, pair in pairs if not same(*pair)][:1]
        if of == "bool":
            found = table.scan("n", where=expression).to_arrow()["n"].to_pylist()
            if found != [n for n, truth in enumerate(theirs) if truth]:
                differences.append((expression, found))
    assert not differences, "\n".join(map(str, differences))
