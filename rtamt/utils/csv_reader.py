"""Read a CSV file, including one that a spreadsheet program has saved."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rtamt.errors import RtamtError

_MAX_HEADER_SEARCH_LINES = 20
_SPREADSHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".numbers")


@dataclass(frozen=True, slots=True)
class CsvTable[Row]:
    """The parsed rows of a CSV file, and the layout needed to append to it."""

    rows: list[Row]
    header: list[str]  # in lower case
    delimiter: str
    records: list[list[str]]  # the cells of the header in their own case, then of each row


def read_table[Row](
    path: Path,
    columns: Sequence[str],
    parse_row: Callable[[dict[str, str]], Row],
    source_name: str,
    decoding_errors: str = "strict",
) -> list[Row]:
    """Return the rows of `parse_table`."""
    return parse_table(path, columns, parse_row, source_name, decoding_errors).rows


def parse_table[Row](
    path: Path,
    columns: Sequence[str],
    parse_row: Callable[[dict[str, str]], Row],
    source_name: str,
    decoding_errors: str = "strict",
) -> CsvTable[Row]:
    """Parse a UTF-8 table that is delimited by commas, semicolons or tabs.

    Args:
        path: The file. Lines before its header are skipped.
        columns: The required column names, in lower case.
        parse_row: Converts a row's cells, keyed by lower-case column name. It may raise
            `ValueError`.
        source_name: What produces such files, for error messages.
        decoding_errors: The `errors` argument of `bytes.decode`.

    Raises:
        RtamtError: The file is unreadable, lacks a column or has an invalid row.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig", decoding_errors)
    except OSError as error:
        raise RtamtError(f'Cannot read "{path}": {error.strerror}.') from error
    except UnicodeDecodeError as error:
        if path.suffix.lower() not in _SPREADSHEET_SUFFIXES:
            raise RtamtError(f'"{path}" is not a table from {source_name}.') from error
        raise RtamtError(f'"{path}" is not UTF-8 text. Save it as "CSV UTF-8".') from error
    lines = io.StringIO(text, newline="").readlines()
    header_index = max(
        range(min(len(lines), _MAX_HEADER_SEARCH_LINES)),
        key=lambda index: sum(column in lines[index].lower() for column in columns),
        default=0,
    )
    delimiter = max(",;\t", key="".join(lines[header_index : header_index + 1]).count)
    reader = csv.reader(lines[header_index:], delimiter=delimiter, skipinitialspace=True)
    stripped_rows = ([cell.strip() for cell in cells] for cells in reader)
    try:
        records = [next(stripped_rows, [])]
        header = [cell.lower() for cell in records[0]]
        if missing := [column for column in columns if column not in header]:
            raise RtamtError(
                f'"{path}" is not from {source_name}: it has no column "{missing[0]}".'
            )
        if repeated := [column for column in columns if header.count(column) > 1]:
            raise ValueError(f'the column "{repeated[0]}" occurs more than once; rename the copy')
        rows = []
        for cells in filter(any, stripped_rows):
            rows.append(parse_row(_map_cells_to_columns(header, cells)))
            records.append(cells)
    except (ValueError, csv.Error) as error:
        raise RtamtError(f'In "{path}", line {header_index + reader.line_num}: {error}.') from error
    return CsvTable(rows, header, delimiter, records)


def _map_cells_to_columns(header: list[str], cells: list[str]) -> dict[str, str]:
    if len(cells) < len(header) or any(cells[len(header) :]):
        raise ValueError(f"it has {len(cells)} cells, but the header has {len(header)}")
    return dict(zip(header, cells, strict=False))
