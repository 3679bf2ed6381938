"""Measure note F1 on isolated bass notes and on octaves, from the raw samples of pianos."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtamt.arrays import Samples
from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.evaluation.metrics import compute_note_score
from rtamt.notes.note_table import NoteTable
from rtamt_training.data.sources.file_pool import change_speed
from rtamt_training.data.sources.sampled import ATTACK_S, SampledPiano, load_pianos
from rtamt_training.recipe import DataSource
from scripts.benchmarks.common import transcribe_both_stages

CHORDS_BY_CASE = {
    "bass": [(pitch,) for pitch in range(21, 37)],
    "octaves": [(pitch, pitch + step) for step in (12, 24) for pitch in range(36, 73, 4)],
}
PERIOD_S, DURATION_S, RELEASE_S = 1.0, 0.5, 0.05
VELOCITY = 80


def render_chords(
    piano: SampledPiano, chords: Sequence[Sequence[int]]
) -> tuple[Samples, NoteTable]:
    """Every note has the same peak level."""
    time_s = np.arange(round(PERIOD_S * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    envelope = 0.1 * np.exp(-np.maximum(time_s - DURATION_S, 0) / RELEASE_S)
    slots = np.random.default_rng(0).normal(0, 1e-5, (len(chords) + 1, len(time_s)))
    rows = [(slot, pitch) for slot, chord in enumerate(chords, 1) for pitch in chord]
    for slot, pitch in rows:
        index = np.argmin(100 * np.abs(piano.pitch - pitch) + np.abs(piano.velocity - VELOCITY))
        speed = 2 ** ((pitch - piano.pitch[index]) / 12)
        tone = change_speed(piano.notes[index], speed)[: len(time_s)]
        slots[slot, : len(tone)] += tone * envelope[: len(tone)]
    slot_indices, pitches = np.array(rows).T
    onset_s, velocities = slot_indices * PERIOD_S + ATTACK_S, np.full(len(rows), VELOCITY)
    notes = NoteTable(onset_s, onset_s + DURATION_S, pitches, velocities, np.zeros((0, 2)))
    return slots.ravel().astype(np.float32), notes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pianos", type=Path, nargs="+", help="directories of sampled pianos")
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    pianos = [piano for path in arguments.pianos for piano in load_pianos(DataSource(path=path))]
    for case, chords in CHORDS_BY_CASE.items():
        scores = defaultdict(list)
        for piano in pianos:
            samples, reference = render_chords(piano, chords)
            for mode, take in transcribe_both_stages([samples], arguments.model).items():
                scores[mode].append(round(compute_note_score(reference, take.to_note_table()).f1))
        for mode, f1 in scores.items():
            print(f"{case}, {mode}: mean {np.mean(f1):.1f}; by piano {f1}", flush=True)


if __name__ == "__main__":
    main()
