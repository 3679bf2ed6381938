"""Split the trainer's data into folds of room checks that share no piano and no noise."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from numpy.random import Generator

from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.robustness.room.procedure import DEFAULT_PART_S
from rtamt_training.data.clips import ClipSource
from rtamt_training.recipe import CorpusSource, DataSource, NoiseConfig, PianoConfig
from scripts.benchmarks.room_cases import CaseSource, Playing

FOLD_COUNT = 5
_MIN_NOTE_COUNT = 20  # the trainer also renders isolated notes, which nobody plays in a check


def create_fold(
    data_directory: Path, noise_paths: Sequence[Path], music_paths: Sequence[Path], fold_index: int
) -> CaseSource:
    """Return cases of sampled pianos, software pianos and recordings, in equal shares."""
    fold = slice(fold_index, None, FOLD_COUNT)

    def select_pianos(name: str) -> tuple[CorpusSource, ...]:
        # The files of one instrument or performer share the first word of their names.
        directory = data_directory / name
        paths = (path for path in directory.iterdir() if path.suffix != ".tsv")
        prefixes = sorted({re.split("[-_]", path.name)[0] for path in paths})
        return tuple(CorpusSource(path=directory, only=(f"{p}*",)) for p in prefixes[fold])

    rooms = (DataSource(path=data_directory / "rooms"),)
    midi = tuple(DataSource(path=data_directory / "midi" / n) for n in ("maestro", "vienna4x22"))
    configs = (
        PianoConfig(samples=select_pianos("pianos"), midi=midi, rooms=rooms, generated_share=0),
        PianoConfig(recordings=select_pianos("software-pianos"), rooms=rooms),
        PianoConfig(recordings=select_pianos("recordings"), rooms=rooms),
    )
    sources = [ClipSource(config, NoiseConfig()) for config in configs]
    return CaseSource(partial(_sample_playing, sources), noise_paths[fold], music_paths[fold])


def _sample_playing(sources: Sequence[ClipSource], rng: Generator) -> Playing:
    source = sources[rng.integers(len(sources))]
    while True:
        clip = source.sample_piano(DEFAULT_PART_S * SAMPLE_RATE_HZ, rng)
        onset_s = clip.notes.onset_s
        if ((onset_s >= 0) & (onset_s < DEFAULT_PART_S)).sum() >= _MIN_NOTE_COUNT:
            return clip.samples, clip.notes
