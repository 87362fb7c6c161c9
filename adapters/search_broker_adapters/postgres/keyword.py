"""Full text search, ranked by BM25.

`ts_rank` does not know how rare a word is, and ranks far worse. PostgreSQL keeps no exact counts of
words, but the statement visits every match anyway, so it counts them there. Scores therefore
depend on no row outside the filter, and on no statistics that could be stale.
"""

import re
from hashlib import blake2b
from typing import NamedTuple

from search_broker.plugin import CONTEXT_FIELDS, BackendQuery, UnusableIndex
from search_broker_adapters.postgres.counting import Counter
from search_broker_adapters.postgres.filters import TEXTS, Conditions
from search_broker_adapters.postgres.schema import Schema, no_column
from search_broker_adapters.postgres.settings import PostgresSettings
from search_broker_adapters.postgres.sql import literal, quoted, storable

_USUAL_FIELDS = ("title^2", "text", *CONTEXT_FIELDS)
_LANGUAGE = re.compile(r"'([\w.]+)'::regconfig")
# The parser would read `and/or` as one file name, and drop `<anything>` as a tag.
_SEPARATORS = "/<>"
# A `tsvector` quotes a word just as a `tsquery` must have it.
_ANY_TERM = """(SELECT string_agg(array_to_tsvector(ARRAY[term])::text, '|')::tsquery
    FROM terms, unnest(terms) term)"""
_K1, _B = 1.2, 0.75


class Words(NamedTuple):
    """What a search matches against."""

    sql: str
    """A `tsvector`."""
    language: str
    is_indexed: bool
    has_weights: bool = False
    is_stored: bool = True
    """In a column or an index. A view's column may have an index that we cannot see."""


def words_of(schema: Schema, settings: PostgresSettings) -> Words:
    stored = schema.of_type("tsvector")
    indexes = [index for index in schema.indexes if index.operators == "tsvector_ops"]
    indexed = [index.column for index in indexes]
    if schema.is_ours:
        stored = [column for column in stored if column.name == own_column(settings)]
    elif settings.search_fields:
        stored = [column for column in stored if [column.name] == settings.search_fields]
    if stored:
        column = min(stored, key=lambda each: each.name not in indexed)
        language = _language(settings, column.definition)
        return Words(column.sql, language, column.name in indexed, not schema.is_ours)
    if indexes and not schema.is_ours and not settings.search_fields:
        expression = indexes[0].expression
        return Words(expression, _language(settings, expression), True, True)
    return Words(definition(schema, settings), _language(settings), False, is_stored=False)


def own_column(settings: PostgresSettings) -> str:
    """Backends that share a table of ours may each analyse it their own way."""
    analysis = " ".join([_language(settings), *(settings.search_fields or _USUAL_FIELDS)])
    return f"words_{blake2b(analysis.encode(), digest_size=4).hexdigest()}"


def definition(schema: Schema, settings: PostgresSettings) -> str:
    """A `tsvector` made from the fields. One with a boost is in it that many times."""
    language, parts = f"{literal(_language(settings))}::regconfig", []
    for field in settings.search_fields or _default_fields(schema):
        path, _, boost = field.partition("^")
        place = schema.locate(path)
        if path in schema.columns and not schema.is_ours:
            place = schema.columns[path], ""
        if not place or (place[1] and not place[0].is_json):
            raise no_column("search_fields", "column", path, schema.fields.values())
        column, inner = place
        value = quoted(column.name)
        if column.type == "tsvector":
            words = f"setweight({value}, 'D')"
        elif column.is_json:
            value += "".join(f" -> {literal(key)}" for key in inner.split(".") if key)
            kinds = '["string", "numeric"]'
            words = f"jsonb_to_tsvector({language}, {_separated(value)}::jsonb, '{kinds}')"
        else:
            words = f"to_tsvector({language}, {_separated(value)})"
        parts += [f"coalesce({words}, '')"] * int(boost or 1)
    return f"({' || '.join(parts)})"


def statement(where: Conditions, words: Words, counter: Counter, query: BackendQuery) -> str:
    """Rows of key, score and fields. The first also has the counts."""
    schema, add = where.schema, where.parameters.add
    filter, text = where.of(query.filter), add(storable(query.text))
    # A user's own `tsvector` has the separators' words whole.
    terms = f"to_tsvector({literal(words.language)}, {text} || ' ' || {_separated(text)})"
    keys = [column.sql for column in schema.key_columns]
    names = ", ".join(f"k{place}" for place in range(len(keys)))
    kept = ", ".join([names, *counter.columns])
    order = f"best.score DESC, {', '.join(keys)}"
    loaded, found = words.sql, _only_terms("words")
    if words.has_weights:  # Weight A counts twice. The copy saves decompressing it for each use.
        loaded += " || ''"
        heavy = _only_terms("setweight(ts_filter(words, '{a}'), 'D')")
        found = _only_terms("setweight(words, 'D')") + " || " + heavy
    early, late = f"{words.sql} @@ {_ANY_TERM}", "TRUE"
    if not words.is_stored:  # Testing early would analyse each match twice.
        early, late = "TRUE", f"words @@ {_ANY_TERM}"
    # As if half the documents matched: the true share changes the order very little.
    rarity = "ln(1 + (2 * total - df + 0.5::float8) / (df + 0.5::float8))"
    saturation = f"tf / (tf + {_K1} * (1 - {_B} + {_B} * length / average))"
    return f"""
    WITH terms AS (SELECT tsvector_to_array({terms}) AS terms),
    matches AS MATERIALIZED (
      SELECT {kept}, length(words) AS length, {found} AS found FROM (
        SELECT {", ".join([*keys, *counter.columns.values()])}, {loaded}
        FROM {schema.name} t
        WHERE {filter} AND {early} OFFSET 0) m({kept}, words)
      WHERE {late}),
    totals AS (SELECT count(*) AS total, avg(length)::float8 AS average FROM matches),
    postings AS (
      SELECT {names}, length, coalesce(cardinality(positions), 1) AS tf,
        count(*) OVER (PARTITION BY lexeme COLLATE "C") AS df
      FROM matches LEFT JOIN unnest(found) ON TRUE),
    best AS (
      SELECT {names}, round(sum({rarity} * {saturation}) * 1e9) / 1e9 AS score
      FROM postings, totals GROUP BY {names} ORDER BY score DESC, {names} LIMIT {query.limit})
    SELECT {schema.key}, best.score, {schema.document(query.fields)},
      CASE row_number() OVER (ORDER BY {order}) WHEN 1 THEN {counter.sql} END
    FROM best JOIN {schema.name} t ON ({", ".join(keys)}) = ({names.replace("k", "best.k")})
    WHERE {"TRUE" if schema.primary_key else filter}
    ORDER BY {order} LIMIT {query.limit}"""


def _only_terms(words: str) -> str:
    """Of words that all have weight D. Marking and filtering is quicker than listing them all."""
    return f"ts_filter(setweight({words}, 'A', (TABLE terms)), '{{a}}')"


def _separated(value: str) -> str:
    return f"translate(({value})::text, '{_SEPARATORS}', '{' ' * len(_SEPARATORS)}')"


def _language(settings: PostgresSettings, definition: str | None = None) -> str:
    found = _LANGUAGE.search(definition or "")
    language = settings.language or (found[1] if found else "english")
    return "simple" if language == "none" else language


def _default_fields(schema: Schema) -> list[str]:
    if schema.is_ours or "text" in schema.fields:
        return [field for field in _USUAL_FIELDS if schema.locate(field.partition("^")[0])]
    names = [
        "title^2" if column.name == "title" else column.name
        for column in (*schema.fields.values(), schema.json_column)
        if column and (column.type in TEXTS or column.is_json) and column not in schema.key_columns
    ]
    if not names:
        raise UnusableIndex("search_fields", "the table has no text column", "Set `search_fields`.")
    return names
