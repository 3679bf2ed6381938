"""Update a sweep's CSV file without losing what the user has added to it."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from rtamt.errors import RtamtError
from rtamt.robustness.sweep.results import (
    METRICS,
    RESULTS_COLUMNS,
    ResultRow,
    encode_results,
    format_row,
    parse_results,
    parse_results_leniently,
)
from rtamt.utils.atomic_write import write_atomically
from rtamt.utils.csv_reader import CsvTable

_NUMERIC_COLUMNS = {"snr_db", *METRICS, "sensitivity", "tuning_hz"}
_HINT = "Choose another --output directory, or replace its rows with --force."


def can_update_results(path: Path, known_rows: Sequence[ResultRow], force: bool) -> bool:
    """Return whether `path` contains results, all of them among `known_rows`.

    Raises `RtamtError` if it contains anything else, unless `force` allows replacing it.
    """
    if not path.exists() or not path.stat().st_size:
        return False
    try:
        if other_rows := {row for row, _ in parse_results(path).rows} - set(known_rows):
            raise RtamtError(
                f'"{path}" has {len(other_rows)} results from other inputs, other settings or '
                "another build of rtamt."
            )
    except RtamtError as error:
        if force:
            return False
        raise RtamtError(f"{error} {_HINT}") from error
    return True


def save_results(
    path: Path, rows: Sequence[ResultRow], known_rows: Sequence[ResultRow], force: bool
) -> None:
    """Write `rows`. The file is checked again, since it may have been edited during the sweep."""
    can_update = can_update_results(path, known_rows, force)
    write_atomically(path, _merge_rows(path, rows) if can_update else _replace_rows(path, rows))


def _merge_rows(path: Path, rows: Sequence[ResultRow]) -> bytes:
    """Only append to an edited file, so that its formulas still refer to the same cells."""
    content, table = path.read_bytes(), parse_results(path)
    existing_rows = dict.fromkeys(row for row, _ in table.rows)
    if content == encode_results(existing_rows):
        return encode_results(rows)
    last_line = content.splitlines(keepends=True)[-1]
    line_ending = last_line[len(last_line.rstrip(b"\r\n")) :].decode()
    new_rows = [row for row in rows if row not in existing_rows]
    new_lines = _encode_records(
        _format_records(new_rows, table.header, table), table.delimiter, line_ending or "\r\n"
    )
    return content + (b"\r\n" if new_lines and not line_ending else b"") + new_lines


def _replace_rows(path: Path, rows: Sequence[ResultRow]) -> bytes:
    """Keep added columns. Each cell stays with its model, noise, SNR and recording."""
    try:
        table = parse_results_leniently(path)
    except RtamtError:
        return encode_results(rows)
    is_added = [column not in RESULTS_COLUMNS for column in table.header]
    titles, *old_cells = (list(compress(record, is_added)) for record in table.records)
    if not titles:
        return encode_results(rows)
    cells_by_key = {
        row.result_key: cells
        for row, cells in zip(table.rows, old_cells, strict=True)
        if row and any(cells)
    }
    records = (
        record + cells_by_key.get(row.result_key, [""] * len(titles))
        for row, record in zip(rows, _format_records(rows, RESULTS_COLUMNS, table), strict=True)
    )
    return _encode_records([[*RESULTS_COLUMNS, *titles], *records], table.delimiter, "\r\n")


def _format_records(
    rows: Sequence[ResultRow], columns: Sequence[str], table: CsvTable[Any]
) -> Iterator[list[str]]:
    """Yield the cells of each row in `columns`, with the decimal separator of `table`."""
    is_number = [column in _NUMERIC_COLUMNS for column in table.header]
    numbers = (number for record in table.records for number in compress(record, is_number))
    decimal_separator = "," if any("," in number for number in numbers) else "."
    for cells in map(format_row, rows):
        for column in _NUMERIC_COLUMNS & cells.keys():
            cells[column] = cells[column].replace(".", decimal_separator)
        yield [cells.get(column, "") for column in columns]


def _encode_records(records: Iterable[list[str]], delimiter: str, line_ending: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_ending).writerows(records)
    return text.getvalue().encode()
