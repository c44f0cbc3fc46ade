"""Gives types to columns of text. Every value has a say, and each typed column keeps its text beside it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow_dq.engines.formats.spellings import NUMBER, Candidates, Digits, Spelling, choose, declared
from airflow_dq.engines.formats.text_tables import TextTable
from airflow_dq.model.dataset import FileOptions
from airflow_dq.model.errors import MeasurementError, did_you_mean
from airflow_dq.model.table import TEXT_PREFIX

_SAMPLE_CELLS, _SAMPLE_ROWS = 10_000, 10


@dataclass(eq=False)
class Field:
    """A column, or a part of a nested one, that holds single values."""

    name: str
    candidates: Candidates
    spelling: Spelling = field(default_factory=Spelling)
    bare: bool = False
    """Whether every value is known to have no spaces around it, and to be none of the `null_values`."""


Shape = Field | dict[str, "Shape"] | list["Shape"]
"""A dict is a struct, and a list of one item is an array."""


class TextColumns:
    def __init__(self, columns: Mapping[str, Shape], options: FileOptions, null_values: Sequence[str] = ()) -> None:
        """If the empty text is among the `null_values`, the table must have NULL for it already."""
        self._columns = columns
        self._empty_is_null = "" in null_values
        self._blanks = [each for each in null_values if each and not each.strip(" ")]
        self._words = [each.strip(" ") for each in null_values if each.strip(" ")]
        self._fields = [each for column in columns.values() for each in _fields(column)]
        known = {each.name.casefold(): each for each in self._fields}
        for name, kind in options.types.items():
            if not (found := known.get(name.casefold())):
                hint = did_you_mean(name, [each.name for each in self._fields])
                raise MeasurementError(f"the option 'types' names no column '{name}'.{hint}")
            found.candidates, found.spelling = {}, declared(found.name, kind, options)

    def find_types(self, table: TextTable, semicolons: bool = False) -> None:
        """Reads every row once."""
        # The first rows rule out nearly every spelling, so that all rows are tested for few.
        fits = self._by_pattern(table)
        if any(each.formats for spellings in fits.values() for each in spellings):  # These are slow to test.
            fits, _ = self._narrowed(table, fits, max(_SAMPLE_CELLS // len(fits), _SAMPLE_ROWS))
        fits, digits = self._narrowed(table, fits, None)
        # Is 1,250 above a thousand? The file's other columns may tell.
        marks = [{each.decimal for each in fits[column] if each.type == NUMBER} for column in digits]
        certain = {mark for each in marks if len(each) == 1 for mark in each}
        for each in digits:
            if each.candidates:
                # Otherwise 1.250 is a fraction, except where a semicolon suggests that commas are decimal.
                is_fraction = not semicolons and Spelling(NUMBER, ".") in fits[each]
                mark = next(iter(certain)) if len(certain) == 1 else "." if is_fraction else None
                each.spelling = choose(each.name, fits[each], digits[each], mark)

    def select(self, table: TextTable, *others: str) -> Any:
        """The typed columns, then `others`, then the text of each column that is not text itself."""
        names = {name: table.name(name) for name in self._columns}
        # Each expression that is left out makes every query of a wide file quicker to plan.
        bare = {name for name, column in self._columns.items() if isinstance(column, Field) and column.bare}
        cells = [sql if name in bare else f"{self._text(sql, table)} AS {sql}" for name, sql in names.items()]
        values = [f"{self._typed(self._columns[name], sql, table)} AS {sql}" for name, sql in names.items()]
        texts = [
            f"{names[name]} AS {table.name(TEXT_PREFIX + name)}"
            for name, column in self._columns.items()
            if not _is_text(column)
        ]
        return table.select([[*cells, *others], [*values, *others, *texts]])

    def _text(self, cell: str, sql: TextTable) -> str:
        # Spaces around NA do not make it a value, but spaces alone are one.
        tests = [
            sql.among(value, each) for value, each in ((cell, self._blanks), (f"trim({cell})", self._words)) if each
        ]
        return f"CASE WHEN {' OR '.join(tests)} THEN NULL ELSE {cell} END" if tests else cell

    def _trimmed(self, text: str) -> str:
        return f"nullif(trim({text}), '')" if self._empty_is_null else f"trim({text})"

    def _typed(self, shape: Shape, text: str, sql: TextTable, depth: int = 0) -> str:
        if _is_text(shape):
            return text
        if isinstance(shape, Field):
            return shape.spelling.convert(text if shape.bare else self._trimmed(text), sql)
        if isinstance(shape, list):
            return sql.transform(text, f"dq_{depth}", self._typed(shape[0], f"dq_{depth}", sql, depth + 1))
        fields = {name: self._typed(each, f"{text}.{sql.name(name)}", sql, depth) for name, each in shape.items()}
        return f"CASE WHEN {text} IS NOT NULL THEN {sql.struct(fields)} END"

    def _by_pattern(self, sql: TextTable) -> dict[Field, list[Spelling]]:
        """The spellings whose patterns fit the very first values. A query that tests them all is slow to plan."""
        fits = {each: list(each.candidates) for each in self._fields}
        if fields := [each for each in fits if fits[each]]:
            patterns = list(dict.fromkeys(pattern for each in fields for pattern in each.candidates.values()))
            values = ["place", f"{self._trimmed(self._text('cell', sql))} AS v"]
            tests = [f"{sql.matches('v', each)} AS p{at}" for at, each in enumerate(patterns)]
            for place, *matched in sql.distinct([self._stacked(fields, sql), values, ["place", *tests]], _SAMPLE_ROWS):
                unfit = {pattern for pattern, found in zip(patterns, matched, strict=True) if found is False}
                column = fields[place]
                fits[column] = [each for each in fits[column] if column.candidates[each] not in unfit]
        return fits

    def _narrowed(
        self, sql: TextTable, fits: dict[Field, list[Spelling]], first_rows: int | None
    ) -> tuple[dict[Field, list[Spelling]], dict[Field, list[Digits]]]:
        """The spellings that fit every value of a field, and the digits of each field that has a value.

        The cells are stacked into one column, so that the query is no harder to plan for a wide file. Each spelling
        has a bit, and a field's bits say which tests its cells need.
        """
        patterns = {spelling: each.candidates[spelling] for each in self._fields for spelling in fits[each]}
        bits = {spelling: 1 << at for at, spelling in enumerate(patterns)}
        fields = [each for each in fits if fits[each]] or self._fields[:1]
        numbers = sum(bit for spelling, bit in bits.items() if spelling.type == NUMBER)

        def passed(of_numbers: bool) -> str:
            tests = (
                f"CASE WHEN (wanted & {bit}) = 0 THEN 0 WHEN {each.test('v', patterns[each], sql)}"
                f" THEN {bit} ELSE 0 END"
                for each, bit in bits.items()
                if (each.type == NUMBER) == of_numbers
            )
            return " + ".join(tests) or "0"

        masks = sql.array(f"CAST({sum(bits[each] for each in fits[column])} AS BIGINT)" for column in fields)
        integer = sql.matches("v", r"[-+]?(0|[1-9]\d{0,17})")
        is_float, is_bigint = sql.matches("v", ".*[eEnN].*"), sql.matches("v", r"[-+]?\d+")
        note = (
            f"CASE WHEN short THEN '' WHEN {is_float} THEN 'float' WHEN length(v) < 17 THEN ''"
            f" WHEN {is_bigint} AND try_cast(v AS BIGINT) IS NOT NULL THEN 'bigint'"
            f" WHEN {sql.is_printed_double('replace(v, chr(44), chr(46))')} THEN 'printed' ELSE 'long' END"
        )
        sign = "CASE WHEN v LIKE '-%' OR v LIKE '+%' THEN 1 ELSE 0 END"
        rows = sql.distinct(
            [
                self._stacked(fields, sql),
                ["*", f"{self._text('cell', sql)} AS kept"],
                ["*", f"{sql.item(masks, 'place')} AS wanted", f"{self._trimmed('kept')} AS v"],
                ["*", f"CASE WHEN v IS NULL OR (wanted & {numbers}) = 0 THEN true ELSE {integer} END AS short"],
                [
                    "place",
                    f"CASE WHEN v IS NOT NULL THEN CASE WHEN short THEN {numbers} ELSE {passed(True)} END"
                    f" + {passed(False)} END AS passed",
                    *(f"{each} AS d{at}" for at, each in enumerate((sign, "length(v)", "instr(v, '.')"))),
                    "instr(v, ',') AS d3",
                    f"{note} AS note",
                    "cell IS NOT DISTINCT FROM v AS bare",
                ],
            ],
            first_rows,
        )
        left, digits = dict(fits), defaultdict(list)
        for place, mask, signs, length, point, comma, noted, _ in rows:
            if mask is not None:
                left[fields[place]] = [each for each in left[fields[place]] if bits[each] & mask]
                digits[fields[place]].append(
                    Digits(length - signs, point and point - signs, comma and comma - signs, noted)
                )
        not_bare = {row[0] for row in rows if not row[-1]}
        for place, each in enumerate(fields):
            each.bare = first_rows is None and place not in not_bare
        return left, digits

    def _stacked(self, fields: Sequence[Field], sql: TextTable) -> list[str]:
        """A SELECT list with a row for each `cell` of these fields, and the field's `place` among them."""
        places = {each: str(at) for at, each in enumerate(fields)}
        cells = [each for name, column in self._columns.items() for each in _cells(column, sql.name(name), sql)]
        single = {places[each]: value for each, value, many in cells if each in places and not many}
        arrays = {places[each]: value for each, value, many in cells if each in places and many}
        values, numbers = ([sql.array(single.values())], [sql.array(single)]) if single else ([], [])
        for place, array in arrays.items():
            values.append(_or_empty(array, sql))
            numbers.append(sql.transform(values[-1], "dq_cell", place))
        both = {"cell": values, "place": numbers}
        return sql.unnest({name: f"concat({', '.join(each)})" if each[1:] else each[0] for name, each in both.items()})


def _fields(shape: Shape) -> Iterator[Field]:
    if isinstance(shape, Field):
        yield shape
        return
    for each in shape if isinstance(shape, list) else shape.values():
        yield from _fields(each)


def _is_text(shape: Shape) -> bool:
    return all(each.spelling.type == "VARCHAR" for each in _fields(shape))


def _cells(shape: Shape, value: str, sql: TextTable, depth: int = 0) -> Iterator[tuple[Field, str, bool]]:
    """Each field, with the SQL of its text, and whether that is an array of texts."""
    if isinstance(shape, Field):
        yield shape, value, False
    elif isinstance(shape, dict):
        for name, each in shape.items():
            yield from _cells(each, f"{value}.{sql.name(name)}", sql, depth)
    else:
        for found, inner, many in _cells(shape[0], f"dq_{depth}", sql, depth + 1):
            array = sql.transform(value, f"dq_{depth}", _or_empty(inner, sql) if many else inner)
            yield found, f"flatten({array})" if many else array, True


def _or_empty(array: str, sql: TextTable) -> str:
    return f"coalesce({array}, {sql.array(['CAST(NULL AS STRING)'])})"
