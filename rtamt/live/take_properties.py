"""Store a saved take's properties, which MIDI cannot hold, in a JSON file beside it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtamt.editing.matching import match_intervals
from rtamt.errors import RtamtError
from rtamt.notes.take import Interval, Note, Take
from rtamt.utils.atomic_write import write_atomically

PROPERTIES_VERSION = 1
_CONFIDENCE_PROPERTY = "note_confidences"  # rows of pitch, onset in seconds and confidence


def get_properties_path(midi_path: Path) -> Path:
    """Return the path of the properties, which must be moved or deleted with `midi_path`."""
    return midi_path.with_suffix(".properties.json")


def save_properties(midi_path: Path, properties: Mapping[str, Any]) -> None:
    """Replace the properties of the take in `midi_path`. A take without any needs no file."""
    path = get_properties_path(midi_path)
    if properties or path.exists():
        document = {"rtamt_properties": PROPERTIES_VERSION, "properties": properties}
        write_atomically(path, json.dumps(document).encode() + b"\n")


def collect_properties(take: Take) -> dict[str, Any]:
    """Return the properties to save with `take`: its own, and its notes' confidence."""
    rows = [
        (note.pitch, round(note.onset_s, 3), confidence)
        for note in take
        if (confidence := round(note.confidence, 3)) < 1
    ]
    properties = {key: v for key, v in take.properties.items() if key != _CONFIDENCE_PROPERTY}
    return properties | {_CONFIDENCE_PROPERTY: rows} if rows else properties


def restore_confidences(
    intervals: Sequence[Interval], properties: Mapping[str, Any]
) -> Sequence[Interval]:
    """Return the `intervals` of a saved take with the confidence in `properties`, if valid."""
    try:
        rows = enumerate(properties.get(_CONFIDENCE_PROPERTY, ()))
        stored = [
            Note(index, int(pitch), 1, float(onset_s), None, 0, confidence=float(confidence))
            for index, (pitch, onset_s, confidence) in rows
        ]
    except ValueError, TypeError, OverflowError:
        return intervals
    row_indices = match_intervals(stored, intervals)  # MIDI has no ids, and rounds the times
    return [
        replace(interval, confidence=stored[row_indices[interval.id]].confidence)
        if isinstance(interval, Note) and interval.id in row_indices
        else interval
        for interval in intervals
    ]


def read_properties(midi_path: Path) -> dict[str, Any]:
    """Return the properties of the take in `midi_path`; none if their file is missing or invalid.

    Raises:
        RtamtError: If the file has a newer format version.
    """
    path = get_properties_path(midi_path)
    with suppress(OSError, ValueError, TypeError, KeyError):
        document = json.loads(path.read_bytes())
        if document["rtamt_properties"] > PROPERTIES_VERSION:
            raise RtamtError(f'"{path}" was written by a newer rtamt. Upgrade to open it.')
        return dict(document["properties"])
    return {}
