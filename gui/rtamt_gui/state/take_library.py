"""The saved takes in the takes directory: their names and their files."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rtamt.errors import RtamtError
from rtamt.live.journal import get_takes_directory
from rtamt.live.take_properties import get_properties_path, read_properties, save_properties
from rtamt_gui.backend.kept_audio import list_segments, parse_segment_path

NAME_PROPERTY = "name"
MAX_NAME_LENGTH = 100
_STEM_PATTERN = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d)-(\d\d)-\d\d (?:(.*) )?[0-9a-f]{4}")


@dataclass(frozen=True, slots=True)
class SavedTake:
    path: Path
    name: str
    date: str  # empty if the file name has none


def list_saved_takes(max_count: int | None = None) -> list[SavedTake]:
    """Return the takes, newest first. One without notes is listed as its kept WAV files."""
    with suppress(OSError):
        directory = get_takes_directory()
        paths = [*directory.glob("*.mid"), *filter(_lacks_notes, directory.glob("*.wav"))]
        # The file names start with the date.
        return [_read_take(path) for path in sorted(paths, reverse=True)[:max_count]]
    return []


def get_default_name(path: Path) -> str:
    """Return the name of the take in `path` until the user gives it one."""
    if segment := parse_segment_path(path):
        return f"{get_default_name(segment[0])} (audio from {segment[1]:.0f} s, no notes)"
    if match := _STEM_PATTERN.fullmatch(path.stem):
        return match[4] or f"Take {match[1]} {match[2]}-{match[3]}"
    return path.stem


def normalize_name(name: object) -> str | None:
    """Return `name` as one line of limited length, or None if it is blank or not text."""
    return " ".join(name.split())[:MAX_NAME_LENGTH] or None if isinstance(name, str) else None


def rename_saved_take(path: Path, name: str) -> None:
    """Store `name` beside `path`. No file is renamed, because a DAW project may refer to it."""
    save_properties(path, read_properties(path) | {NAME_PROPERTY: normalize_name(name)})


def list_take_files(path: Path) -> list[Path]:
    """Return the take's `path`, its properties and its kept audio, as far as they exist."""
    audio_paths = [audio_path for _, audio_path in list_segments(path)]
    return [each for each in (path, get_properties_path(path), *audio_paths) if each.exists()]


def _lacks_notes(audio_path: Path) -> bool:
    if not (segment := parse_segment_path(audio_path)):
        return False
    return not (segment[0].exists() or segment[0].with_suffix(".journal").exists())


def _read_take(path: Path) -> SavedTake:
    name = None
    with suppress(RtamtError):  # opening the take reports it
        name = normalize_name(read_properties(path).get(NAME_PROPERTY))
    match = _STEM_PATTERN.match(path.stem)
    date = f"{match[1]} {match[2]}:{match[3]}" if match else ""
    return SavedTake(path, name or get_default_name(path), date)
