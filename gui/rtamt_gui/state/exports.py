"""Export the current take."""

import re
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from rtamt.errors import RtamtError
from rtamt.live.journal import get_takes_directory
from rtamt.midi.writers import encode_take
from rtamt.notes.take import Note
from rtamt.options import Format
from rtamt.rhythm.quantizer import quantize_take
from rtamt.rhythm.rhythm import Rhythm
from rtamt.utils.atomic_write import write_atomically
from rtamt_gui.state.app_state import AppState

RHYTHM_PROPERTY = "rhythm"
_RESERVED_CHARACTERS = re.compile(r'[\x00-\x1f<>:"/\\|?*]')  # on any supported system
_WINDOWS_DEVICE_NAME = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)")
_MAX_STEM_BYTES = 200


def encode_export(state: AppState, get_rhythm: Callable[[], Rhythm], file_format: Format) -> bytes:
    """Return the take as `state.export_options` require. An unedited MIDI file is copied."""
    take, options = state.timeline.take, state.export_options
    if file_format is Format.MID and (content := _get_exact_copy(state)):
        return content
    selected_ids = state.selection.ids if options.selection_only else None
    if options.selection_only and not any(
        isinstance(interval, Note) for interval in state.selection.get_intervals(take)
    ):
        raise RtamtError("No notes are selected. Select some, or turn off Only the selection.")
    rhythm = get_rhythm()
    return encode_take(
        take if options.in_bars else quantize_take(take, rhythm),
        file_format,
        rhythm=rhythm if options.in_bars else None,
        selected_ids=selected_ids,
        split_hands=options.split_hands,
    )


def propose_file_name(state: AppState, directory: Path) -> str:
    """Return a MIDI file name that is not the opened file's and is unused in `directory`."""
    stem = to_file_stem(state.take_name) + " copy" * state.is_imported_midi
    file_names = (f"{stem} {number}.mid" if number > 1 else f"{stem}.mid" for number in count(1))
    return next(name for name in file_names if not (directory / name).exists())


def export_drag_file(content: bytes, take_name: str) -> Path:
    """Return a file with `content`. No file is overwritten: a DAW may have it open or edited."""
    digest = sha256(content).hexdigest()[:8]
    for number in count(1):
        directory = get_takes_directory() / "dragged" / f"{digest}-{number}"
        path = directory / f"{to_file_stem(take_name)}.mid"
        if not path.exists():
            write_atomically(path, content)
            break
        with suppress(OSError):
            if path.read_bytes() == content:
                break
    return path


def _get_exact_copy(state: AppState) -> bytes | None:
    options = state.export_options
    is_changed = RHYTHM_PROPERTY in state.timeline.take.properties
    if is_changed or options.selection_only or options.split_hands or not state.is_imported_midi:
        return None
    return state.take_info.midi_content


def to_file_stem(name: str) -> str:
    stem = _RESERVED_CHARACTERS.sub("_", name).encode(errors="replace")[:_MAX_STEM_BYTES]
    text = stem.decode(errors="ignore").strip(" .") or "Take"
    return f"_{text}" if _WINDOWS_DEVICE_NAME.match(text) else text
