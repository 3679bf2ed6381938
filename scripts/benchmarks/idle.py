"""Compare first notes after a pause with and without the live path's batching and skipping."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtamt import NoteOn, Transcriber
from rtamt.arrays import Samples
from rtamt.audio.decoding import read_recording
from rtamt.audio.noise_mixing import generate_coloured_noise
from rtamt.audio.resampler import resample
from rtamt.audio.units import compute_rms, db_to_amplitude
from rtamt.constants import FRAME_S, HOP_SAMPLES, SAMPLE_RATE_HZ
from rtamt.engine.model import ModelSource
from rtamt.engine.pipeline import FramePowers
from rtamt.live.batcher import Batcher

PAUSE_S, NOTE_S = 7.0, 0.5
SNRS_DB = (30, 10, 0, -5)
NOISE_RMS = 1e-3


@dataclass(frozen=True, slots=True)
class Trial:
    expected_s: float | None  # when the engine alone returns the note, if it does
    received_s: float | None
    false_counts: tuple[int, int]  # of other notes: the engine alone, and with the `Batcher`
    is_skipping: bool


def read_samples(path: Path) -> Samples:
    return resample(*read_recording(path), SAMPLE_RATE_HZ)


def create_noise(kind: int, recordings: list[Samples], rng: np.random.Generator) -> Samples:
    """Return white noise, pink noise, hiss with mains hum, or a recording, by `kind` modulo 4."""
    length = round((PAUSE_S + NOTE_S) * SAMPLE_RATE_HZ)
    if kind % 4 == 3:
        recording = recordings[rng.integers(len(recordings))]
        noise = recording[rng.integers(len(recording) - length) :][:length]
    else:
        noise = generate_coloured_noise(length, kind % 2, SAMPLE_RATE_HZ, rng)
    if kind % 4 == 2:
        phase = 2 * np.pi * rng.choice([50, 60]) * np.arange(length) / SAMPLE_RATE_HZ
        noise = noise / compute_rms(noise) + sum(8 / n * np.sin(n * phase) for n in range(1, 8))
    return np.asarray(NOISE_RMS * noise / compute_rms(noise), np.float32)


def run_trial(audio: Samples, pitch: int, model: ModelSource) -> Trial:
    events = Transcriber(SAMPLE_RATE_HZ, model=model).run_stage1(audio)
    expected = [(event, event.emitted_s) for event in events if isinstance(event, NoteOn)]
    powers: list[FramePowers] = []
    transcriber = Transcriber(SAMPLE_RATE_HZ, model=model, on_levels=powers.append)
    batcher, received = Batcher(transcriber, is_enabled=True), []
    for start in range(0, len(audio), HOP_SAMPLES):
        events = batcher.push(audio[start : start + HOP_SAMPLES]) or []
        received += [(e, batcher.stream_time_s) for e in events if isinstance(e, NoteOn)]
    times_s = [
        [s for note, s in notes if note.pitch == pitch and abs(note.time_s - PAUSE_S) < 0.06][:1]
        for notes in (expected, received)
    ]
    return Trial(
        min(times_s[0], default=None),
        min(times_s[1], default=None),
        (len(expected) - len(times_s[0]), len(received) - len(times_s[1])),
        sum(len(part.power) for part in powers) * FRAME_S < PAUSE_S - 1,
    )


def print_summary(name: str, trials: list[Trial]) -> None:
    pairs = [(trial.expected_s, trial.received_s) for trial in trials]
    added_ms = np.array([1000 * (second - first) for first, second in pairs if first and second])
    false_counts = np.sum([trial.false_counts for trial in trials], axis=0)
    print(
        f"{name}: {len(trials)} notes, {sum(trial.is_skipping for trial in trials)} after skipped "
        f"audio; both detect {len(added_ms)}, lost {sum(bool(a and not b) for a, b in pairs)}, "
        f"gained {sum(bool(b and not a) for a, b in pairs)}; later {sum(added_ms > 1)}, earlier "
        f"{sum(added_ms < -1)}, mean change {added_ms.mean():+.1f} ms, at most "
        f"{added_ms.max():+.0f} ms; false notes {false_counts[0]} -> {false_counts[1]}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pianos_directory", type=Path, help="holds */<pitch>_<velocity>.flac")
    parser.add_argument("noise_directory", type=Path, help="recordings of stationary noise")
    parser.add_argument("--count", type=int, default=40, help="notes at each SNR")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    note_paths = sorted(arguments.pianos_directory.glob("*/*.flac"))
    recordings = [read_samples(path) for path in sorted(arguments.noise_directory.iterdir())]
    recordings = [r for r in recordings if len(r) > (PAUSE_S + NOTE_S) * SAMPLE_RATE_HZ]
    trials = defaultdict(list)
    for snr_db in SNRS_DB:
        for index in range(arguments.count):
            path = note_paths[rng.integers(len(note_paths))]
            audio = create_noise(index, recordings, rng)
            start = round(PAUSE_S * SAMPLE_RATE_HZ) + rng.integers(HOP_SAMPLES)
            note = read_samples(path)[: len(audio) - start]
            gain = NOISE_RMS * db_to_amplitude(snr_db) / compute_rms(note[: SAMPLE_RATE_HZ // 4])
            audio[start : start + len(note)] += gain * note
            trials[snr_db].append(run_trial(audio, int(path.stem.split("_")[0]), arguments.model))
        print_summary(f"{snr_db} dB", trials[snr_db])
    print_summary("all", [trial for group in trials.values() for trial in group])


if __name__ == "__main__":
    main()
