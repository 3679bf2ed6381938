"""Name, find and read the WAV files that are kept beside a take, one per contiguous segment."""

import re
from collections.abc import Generator
from pathlib import Path

from rtamt.arrays import Samples

_NAME_PATTERN = re.compile(r"(.*) from (\d+\.\d+) s\.wav")


def get_segment_path(take_path: Path, start_s: float) -> Path:
    return take_path.with_name(f"{take_path.stem} from {start_s:.3f} s.wav")


def parse_segment_path(path: Path) -> tuple[Path, float] | None:
    """Return the take's MIDI path and the start in seconds, or None for any other file."""
    match = _NAME_PATTERN.fullmatch(path.name)
    return (path.with_name(f"{match[1]}.mid"), float(match[2])) if match else None


def list_segments(midi_path: Path) -> list[tuple[float, Path]]:
    """Return (start in seconds, path) for each of the take's files, in order of time."""
    return sorted(
        (parsed[1], path)
        for path in midi_path.parent.glob("*.wav")
        if (parsed := parse_segment_path(path)) and parsed[0] == midi_path
    )


def iterate_kept_audio(midi_path: Path) -> Generator[tuple[Samples, int, float]]:
    """Yield (samples, sample rate in Hz, start in seconds). Raise `RtamtError` for a bad file."""
    for start_s, path in list_segments(midi_path):
        from rtamt.audio.decoding import open_recording  # FFmpeg is loaded only for files

        with open_recording(path) as recording:
            for block in recording.blocks:
                yield block, recording.sample_rate_hz, start_s
                start_s += len(block) / recording.sample_rate_hz
