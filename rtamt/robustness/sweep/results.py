"""A sweep's note scores for each recording, and their CSV format."""

import csv
import io
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from math import inf
from os import PathLike
from pathlib import Path

import numpy as np

from rtamt.audio.noise_mixing import MAX_ABS_SNR_DB
from rtamt.errors import RtamtError
from rtamt.evaluation.metrics import Score
from rtamt.utils.csv_reader import CsvTable, parse_table

CLEAN_SNR_DB = inf  # the SNR of a recording without added noise
METRICS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
RESULTS_NAME = "results.csv"
RESULTS_VERSION = 2
_COLUMNS = ("model", "noise", "snr_db", "piece", *METRICS)
_SETTINGS_COLUMNS = ("mode", "seed", "sensitivity", "tuning_hz", "rtamt_version")  # since version 2
RESULTS_COLUMNS = (*_COLUMNS, "version", *_SETTINGS_COLUMNS)
_FORMULA_PREFIXES = tuple("=+-@\t\r\n '")

Curve = dict[float, Score]  # by SNR in dB
ScoresBySnr = dict[float, dict[str, Score]]  # by SNR in dB, then by recording name


@dataclass(frozen=True, slots=True)
class RunSettings:
    """How a score was obtained. Another transcriber has no mode, sensitivity or tuning."""

    mode: str | None
    seed: int | None  # None for predictions, whose noise the sweep did not draw
    sensitivity: float | None
    tuning_hz: float | None
    rtamt_version: str


@dataclass(frozen=True, slots=True)
class ResultRow:
    """The note score of one model on one recording, in one noise at one SNR."""

    model: str
    noise: str
    snr_db: float
    recording: str
    score: Score
    # None in version 1. It is not compared, so that a sweep recognizes its rows in such a file.
    settings: RunSettings | None = field(default=None, compare=False)

    @property
    def result_key(self) -> tuple[str, str, float, str]:
        return self.model, self.noise, self.snr_db, self.recording


def normalize_name(name: str) -> str:
    """Normalize a name across platforms, escaping the undecodable bytes of a file name."""
    text = name.encode(errors="backslashreplace").decode().replace("\N{NO-BREAK SPACE}", " ")
    return unicodedata.normalize("NFC", text).strip()


def format_snr(snr_db: float) -> str:
    """Format an SNR in dB without its unit, or as "clean"."""
    return "clean" if snr_db == CLEAN_SNR_DB else f"{snr_db:g}"


def format_condition(noise: str, snr_db: float) -> str:
    """Return the directory name for one noise at one SNR, such as "white_6dB" or "clean"."""
    return "clean" if snr_db == CLEAN_SNR_DB else f"{noise}_{snr_db:g}dB"


def parse_snr(text: str) -> float:
    """Parse an SNR in dB, or "clean". Raises `ValueError` if `text` is invalid or out of range."""
    if text.strip().lower() == "clean":
        return CLEAN_SNR_DB
    return _parse_number(text, -MAX_ABS_SNR_DB, MAX_ABS_SNR_DB)


def group_results(rows: Iterable[ResultRow]) -> dict[str, dict[str, ScoresBySnr]]:
    """Group scores by noise, then by model, each in order of first appearance."""
    groups: dict[str, dict[str, ScoresBySnr]] = {}
    for row in rows:
        scores_by_snr = groups.setdefault(row.noise, {}).setdefault(row.model, {})
        scores_by_snr.setdefault(row.snr_db, {})[row.recording] = row.score
    return groups


def stack_scores(scores: Iterable[Score]) -> np.ndarray:
    """Return an array of shape [score_count, 3]: precision, recall and F1."""
    return np.reshape([astuple(score) for score in scores], (-1, len(fields(Score))))


def compute_mean_curve(scores_by_snr: ScoresBySnr) -> Curve:
    """Average over recordings at each SNR, with equal weights as in Kim and Lerch."""
    return {
        snr_db: Score(*stack_scores(scores_by_snr[snr_db].values()).mean(axis=0).tolist())
        for snr_db in sorted(scores_by_snr)
    }


def format_row(row: ResultRow) -> dict[str, str]:
    """Return the cells of `row` by column."""
    model, noise, recording = map(_escape_formula, (row.model, row.noise, row.recording))
    cells = (
        model,
        noise,
        format_snr(row.snr_db),
        recording,
        *row.score.to_dict().values(),
        RESULTS_VERSION if row.settings else 1,
    )
    cells_by_column = dict(zip((*_COLUMNS, "version"), map(str, cells), strict=True))
    if not row.settings:
        return cells_by_column
    settings = {column: getattr(row.settings, column) for column in _SETTINGS_COLUMNS}
    return cells_by_column | {column: _format_setting(value) for column, value in settings.items()}


def encode_results(rows: Collection[ResultRow]) -> bytes:
    """Return the content of a results file, in UTF-8. Rows without settings give version 1."""
    text = io.StringIO()
    settings_columns = _SETTINGS_COLUMNS if any(row.settings for row in rows) else ()
    writer = csv.DictWriter(text, [*_COLUMNS, "version", *settings_columns])
    writer.writeheader()
    writer.writerows(map(format_row, rows))
    return text.getvalue().encode()


def parse_results(path: Path) -> CsvTable[tuple[ResultRow, dict[str, str]]]:
    """Parse a results file. Each row comes with its cells by column."""
    rows_by_key: dict[object, ResultRow] = {}

    def parse_row(cells: dict[str, str]) -> tuple[ResultRow, dict[str, str]]:
        row = _parse_result_row(cells)
        if rows_by_key.setdefault(row.result_key, row) != row:
            raise ValueError(
                "an earlier line gives other scores for this model, noise, SNR and piece"
            )
        return row, cells

    return parse_table(path, _COLUMNS, parse_row, "`rtamt sweep`")


def parse_results_leniently(path: Path) -> CsvTable[ResultRow | None]:
    """Parse a results file. A line that is no result, such as a mean, gives None."""

    def parse_row(cells: dict[str, str]) -> ResultRow | None:
        try:
            return _parse_result_row(cells)
        except ValueError:
            return None

    return parse_table(path, _COLUMNS, parse_row, "`rtamt sweep`")


def read_results(path: str | PathLike[str]) -> list[ResultRow]:
    """Read a results file, also one saved by a spreadsheet, or that of a sweep directory."""
    path = Path(path, RESULTS_NAME) if Path(path).is_dir() else Path(path)
    if not (rows := list(dict.fromkeys(row for row, _ in parse_results(path).rows))):
        raise RtamtError(f'"{path}" contains no results.')
    return rows


def read_combined_results(paths: Sequence[Path]) -> list[ResultRow]:
    """Read several results files. A model with conflicting scores is renamed for each file."""
    rows_by_path = {path: read_results(path) for path in paths}
    rows_by_key: dict[object, ResultRow] = {}
    all_rows = [(path, row) for path, rows in rows_by_path.items() for row in rows]
    conflicting_models = {
        row.model for _, row in all_rows if rows_by_key.setdefault(row.result_key, row) != row
    }
    return [
        replace(row, model=f"{row.model} ({path})") if row.model in conflicting_models else row
        for path, row in all_rows
    ]


def _parse_result_row(cells: dict[str, str]) -> ResultRow:
    version = _parse_optional_cell(cells, "version", _parse_version) or 1
    if version > RESULTS_VERSION:
        raise ValueError("a newer rtamt wrote this file; upgrade to read it")
    model, noise, recording = (
        _parse_cell(cells, c, _parse_name) for c in ("model", "noise", "piece")
    )
    score = Score(*(_parse_cell(cells, metric, _parse_percentage) for metric in METRICS))
    snr_db = _parse_cell(cells, "snr_db", parse_snr)
    has_settings = version > 1 and cells.get("rtamt_version")
    return ResultRow(
        model, noise, snr_db, recording, score, _parse_settings(cells) if has_settings else None
    )


def _parse_settings(cells: dict[str, str]) -> RunSettings:
    return RunSettings(
        _parse_optional_cell(cells, "mode", _parse_name),
        _parse_optional_cell(cells, "seed", _parse_seed),
        _parse_optional_cell(cells, "sensitivity", lambda text: _parse_number(text, -1, 1)),
        _parse_optional_cell(cells, "tuning_hz", lambda text: _parse_number(text, 0, 999)),
        _parse_cell(cells, "rtamt_version", _parse_name),
    )


def _parse_optional_cell[Value](
    cells: dict[str, str], column: str, parse: Callable[[str], Value]
) -> Value | None:
    return _parse_cell(cells, column, parse) if cells.get(column) else None


def _parse_cell[Value](cells: dict[str, str], column: str, parse: Callable[[str], Value]) -> Value:
    if not cells[column]:
        raise ValueError(f'the column "{column}" is empty')
    try:
        return parse(cells[column])
    except ValueError as error:
        raise ValueError(f'{error}, in the column "{column}"') from None


def _parse_name(text: str) -> str:
    return normalize_name(text.removeprefix("'"))


def _parse_percentage(text: str) -> float:
    return _parse_number(text, 0, 100)


def _parse_seed(text: str) -> int:
    return int(text) if text.isdecimal() else int(_parse_number(text, 0, sys.float_info.max))


def _parse_version(text: str) -> float:
    return _parse_number(text, 1, inf)


def _parse_number(text: str, minimum: float, maximum: float) -> float:
    try:
        # All valid values are below 1000, so a comma is a decimal separator.
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise ValueError(f'"{text}" is not a number') from None
    if not minimum <= number <= maximum:
        raise ValueError(f"{text} is not between {minimum} and {maximum}")
    return number


def _format_setting(value: str | float | None) -> str:
    if value is None:
        return ""
    return _escape_formula(value) if isinstance(value, str) else str(value)


def _escape_formula(name: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `name` as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_PREFIXES) else name
