"""Recordings with reference MIDI files of the same name. Only the sampled excerpt is read."""

from collections.abc import Sequence
from pathlib import Path

from numpy.random import Generator

from rtamt.arrays import Samples
from rtamt.errors import RtamtError
from rtamt.evaluation.splits import select_split
from rtamt.midi.reader import describe_missing_reference, find_reference_path
from rtamt.notes.note_table import NoteTable
from rtamt_training.data.sampling import choose_weighted
from rtamt_training.data.sources.file_pool import (
    AUDIO_SUFFIXES,
    get_duration_s,
    list_files,
    read_excerpt,
    read_labels_cached,
)
from rtamt_training.recipe import CorpusSource, DataSource


class RecordingPool:
    def __init__(self, sources: Sequence[DataSource]) -> None:
        self._weights = [source.weight for source in sources]
        self._corpora = [_LabelledCorpus(CorpusSource.model_validate(source)) for source in sources]

    def __bool__(self) -> bool:
        return bool(self._corpora)

    def sample_excerpt(self, length_s: float, rng: Generator) -> tuple[Samples, NoteTable]:
        """Return up to `length_s` of a random recording, and its notes relative to that start."""
        corpus = choose_weighted(self._corpora, rng, self._weights)
        audio_path, reference_path = choose_weighted(corpus.pairs, rng, corpus.durations_s)
        samples, start_s = read_excerpt(audio_path, length_s, rng.random())
        return samples, read_labels_cached(reference_path).shift_and_scale(start_s)


class _LabelledCorpus:
    def __init__(self, corpus: CorpusSource) -> None:
        recordings = list_files(corpus, AUDIO_SUFFIXES)
        if corpus.split:  # computed on the whole corpus, independently of `only` and `without`
            all_recordings = list_files(DataSource(path=corpus.path), AUDIO_SUFFIXES)
            recordings = sorted(
                {*recordings} & {*select_split(corpus.split, corpus.path, all_recordings)}
            )
        if not recordings:
            raise RtamtError(f'"only" and "without" exclude all of the {corpus.split} split.')
        self.pairs = [(audio_path, _get_reference_path(audio_path)) for audio_path in recordings]
        self.durations_s = list(map(get_duration_s, recordings)) if corpus.by_duration else None


def _get_reference_path(audio_path: Path) -> Path:
    if (reference_path := find_reference_path(audio_path)) is None:
        raise RtamtError(describe_missing_reference(audio_path))
    return reference_path
