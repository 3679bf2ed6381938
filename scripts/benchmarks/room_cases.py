"""Simulate labelled room checks: a quiet part, a named key and playing, under one condition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator

from rtamt.arrays import Samples
from rtamt.audio.discovery import find_recordings
from rtamt.audio.noise_mixing import generate_coloured_noise, sample_looped_excerpt
from rtamt.audio.noise_sources import read_non_silent
from rtamt.audio.units import compute_rms, db_to_amplitude
from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.evaluation.dataset import LabelledRecording
from rtamt.midi.reader import read_note_table
from rtamt.notes.note_table import NoteTable
from rtamt.robustness.room.procedure import DEFAULT_PART_S
from tests.support import input_faults

_QUIET_LENGTH = 8 * SAMPLE_RATE_HZ
_PIANO_RMS = 0.03
_MAX_NOISE_S = 60
_FLAT_RANGE_CENTS = (-120, -55)

type Playing = tuple[Samples, NoteTable]


class Condition(StrEnum):
    QUIET = "quiet room"
    COLOURED_NOISE = "white or pink noise"
    ROOM_NOISE = "room noise"
    MUSIC = "background music"
    TUNING = "tuning"
    CLIPPING = "clipping"
    REVERBERATION = "reverberation"
    AUTOMATIC_GAIN = "automatic gain"
    NOISE_SUPPRESSION = "noise suppression"
    NARROW_BAND = "narrow band"


_SNR_RANGES_DB = {
    Condition.QUIET: (30, 50),
    Condition.COLOURED_NOISE: (-3, 18),
    Condition.ROOM_NOISE: (0, 20),
    Condition.MUSIC: (3, 35),
}
_FAULT_SNR_RANGE_DB = (15, 35)


@dataclass(frozen=True, slots=True)
class RoomCase:
    condition: Condition
    quiet: Samples
    key: Samples
    playing: Samples
    labels: NoteTable  # of `playing`


@dataclass(frozen=True, slots=True)
class CaseSource:
    sample_playing: Callable[[Generator], Playing]
    noise_paths: Sequence[Path]
    music_paths: Sequence[Path]
    key_paths: Sequence[Path] = ()  # single notes of A4; if empty, the key's part is only noise

    def create_case(self, condition: Condition, seed: int) -> RoomCase:
        rng = np.random.default_rng(seed)
        cents = rng.uniform(*_FLAT_RANGE_CENTS) if condition is Condition.TUNING else 0
        speed = 2 ** (cents / 1200)
        piano, labels = self.sample_playing(rng)
        labels = labels.select(
            (labels.onset_s >= 0) & (labels.onset_s < len(piano) / SAMPLE_RATE_HZ)
        )
        piano = soxr.resample(piano, speed, 1)
        piano *= np.float32(_PIANO_RMS / compute_rms(piano))
        tone = _read_any(self.key_paths, rng) if self.key_paths else np.zeros(1, np.float32)
        key = soxr.resample(input_faults.create_key_strokes(tone), speed, 1)
        key *= 4 * _PIANO_RMS / np.abs(key).max(initial=1e-9)
        samples = np.concatenate([np.zeros(_QUIET_LENGTH, np.float32), key, piano])
        if condition is Condition.REVERBERATION:
            samples = input_faults.add_reverberation(samples, rng.uniform(1.5, 3), rng)
        snr_db = rng.uniform(*_SNR_RANGES_DB.get(condition, _FAULT_SNR_RANGE_DB))
        noise = self._sample_noise(condition, len(samples), rng)
        samples += noise * (_PIANO_RMS * db_to_amplitude(-snr_db) / compute_rms(noise))
        samples = _apply_input_fault(samples, condition, rng)
        quiet, key, playing = np.split(samples, [_QUIET_LENGTH, _QUIET_LENGTH + len(key)])
        return RoomCase(condition, quiet, key, playing, labels.shift_and_scale(0, speed))

    def _sample_noise(self, condition: Condition, sample_count: int, rng: Generator) -> Samples:
        coloured = generate_coloured_noise(sample_count, int(rng.integers(2)), SAMPLE_RATE_HZ, rng)
        if condition is Condition.COLOURED_NOISE:
            return coloured
        paths = self.music_paths if condition is Condition.MUSIC else self.noise_paths
        recorded = sample_looped_excerpt(_read_any(paths, rng), sample_count, rng)
        # Every room has a floor, also where its recording is silent.
        return recorded + coloured * np.float32(0.1 * compute_rms(recorded) / compute_rms(coloured))


def sample_recording(recordings: Sequence[LabelledRecording], rng: Generator) -> Playing:
    """Return the start of a random recording."""
    recording = recordings[rng.integers(len(recordings))]
    samples, _ = read_non_silent(recording.audio_path, SAMPLE_RATE_HZ, DEFAULT_PART_S)
    return samples, read_note_table(recording.reference_path)


def list_audio_files(paths: Sequence[Path]) -> list[Path]:
    """Return `paths`, with each directory replaced by its recordings."""
    return [file for path in paths for file in (find_recordings(path) if path.is_dir() else [path])]


def _read_any(paths: Sequence[Path], rng: Generator) -> Samples:
    return read_non_silent(paths[rng.integers(len(paths))], SAMPLE_RATE_HZ, _MAX_NOISE_S)[0]


def _apply_input_fault(samples: Samples, condition: Condition, rng: Generator) -> Samples:
    match condition:
        case Condition.CLIPPING:
            limit = np.float32(_PIANO_RMS * rng.uniform(0.3, 2))
            samples = np.clip(samples / limit, -1, 1)
        case Condition.AUTOMATIC_GAIN:
            samples = input_faults.apply_automatic_gain(samples)
        case Condition.NOISE_SUPPRESSION:
            samples = input_faults.suppress_noise(samples)
        case Condition.NARROW_BAND:
            samples = input_faults.limit_to_telephone_band(samples)
    return samples
