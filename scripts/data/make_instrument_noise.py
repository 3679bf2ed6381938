"""Render MIDI excerpts on a SoundFont's other instruments, as noise. Needs FluidSynth."""

import argparse
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
import symusic

from rtamt.arrays import Samples
from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.midi.reader import MIDI_SUFFIXES, read_note_table
from rtamt_training.data.sources.sampled import normalize_peak
from rtamt_training.data.sources.soundfont import render_track

# General MIDI programs, counted from 0.
PROGRAMS_BY_FAMILY = {
    "guitar": [24, 25, 26, 27, 29],
    "strings": [*range(40, 45), *range(48, 52)],
    "winds": [*range(56, 62), *range(64, 76)],
    "other": [*range(16, 24), 52, 53, 54, 88, 89, 91],  # organs, voices and pads
}
_EXCERPT_S = 12
_MIN_NOTE_S = 0.15  # a bowed or blown note needs this long to sound


def render_excerpt(
    midi_path: Path, program: int, soundfont: Path, rng: np.random.Generator
) -> Samples:
    notes = read_note_table(midi_path)
    notes = notes.shift_and_scale(rng.choice(notes.onset_s[: len(notes) // 2]), rng.uniform(0.5, 1))
    # From a single line to the whole texture.
    is_kept = rng.random(len(notes)) < rng.uniform(0.3, 1)
    notes = notes.select(is_kept & (notes.onset_s >= 0) & (notes.onset_s < _EXCERPT_S))
    duration_s = np.maximum((notes.offset_s - notes.onset_s) * rng.uniform(1, 2), _MIN_NOTE_S)
    track = symusic.Track(program=program, ttype="second")
    for onset_s, length_s, pitch, velocity in zip(
        notes.onset_s, np.minimum(duration_s, 3), notes.pitch, notes.velocity, strict=True
    ):
        track.notes.append(symusic.Note(onset_s, length_s, int(pitch), int(velocity), "second"))
    return normalize_peak(render_track(track, soundfont))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("midi_directory", type=Path)
    parser.add_argument("soundfont", type=Path)
    parser.add_argument("output_directory", type=Path, help="gets a subdirectory per family")
    parser.add_argument("--count", type=int, default=60, help="excerpts per family")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    midi_paths = sorted(
        chain.from_iterable(arguments.midi_directory.rglob(f"*{end}") for end in MIDI_SUFFIXES)
    )
    rng = np.random.default_rng(arguments.seed)
    for family, programs in PROGRAMS_BY_FAMILY.items():
        (directory := arguments.output_directory / family).mkdir(parents=True, exist_ok=True)
        for index in range(arguments.count):
            midi_path = midi_paths[rng.integers(len(midi_paths))]
            program = programs[index % len(programs)]
            samples = render_excerpt(midi_path, program, arguments.soundfont, rng)
            soundfile.write(directory / f"{index:03}.flac", samples, SAMPLE_RATE_HZ)


if __name__ == "__main__":
    main()
