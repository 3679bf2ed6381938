"""Measure note F1 under changes of tuning, level, bandwidth, codec and accompaniment.

The drums come from a General MIDI soundfont and are not in the training data. Requires the train
extra.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import symusic
from scipy import signal

from rtamt.arrays import Samples
from rtamt.audio.decoding import read_recording
from rtamt.audio.noise_mixing import mix_at_snr, sample_looped_excerpt
from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.evaluation.dataset import find_labelled_recordings
from rtamt.evaluation.runner import average_scores, average_scores_by_subset, evaluate_take
from rtamt.midi.reader import read_note_table
from rtamt_training.data.sources.file_pool import change_speed, read_excerpt
from rtamt_training.data.sources.soundfont import render_track
from scripts.benchmarks.common import transcribe_both_stages

BEAT_S = 0.58
# General MIDI percussion pitches, per half beat.
METRONOME = ([76], [], [77], [], [77], [], [77], [])
DRUM_KIT = ([36, 42], [42], [38, 42], [42], [36, 42], [36, 42], [38, 42], [46, 45])
TUNINGS_HZ = (428.7, 432, 436, 443, 446, 451.6)


def render_percussion(pattern: tuple[list[int], ...], soundfont: Path) -> Samples:
    track = symusic.Track(is_drum=True, ttype="second")
    for step in range(128):
        for drum in pattern[step % len(pattern)]:
            track.notes.append(symusic.Note(step * BEAT_S / 2, 0.2, drum, 100, "second"))
    return render_track(track, soundfont)


def apply_codec(samples: Samples, codec: str, name: str, bit_rate_bps: int) -> Samples:
    with TemporaryDirectory() as directory:
        with av.open(path := Path(directory, name), "w") as file:
            stream = file.add_stream(codec, SAMPLE_RATE_HZ, layout="mono", bit_rate=bit_rate_bps)
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE_HZ, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
        decoded, sample_rate_hz = read_recording(path)
    return change_speed(decoded, sample_rate_hz / SAMPLE_RATE_HZ, "HQ")


def clip_at_half_peak(samples: Samples) -> Samples:
    limit = np.abs(samples).max() / 2
    return np.clip(samples, -limit, limit)


def mix_excerpt(samples: Samples, music: Samples, rng: np.random.Generator) -> Samples:
    return mix_at_snr(samples, sample_looped_excerpt(music, len(samples), rng), 12).samples


def create_variations(
    soundfont: Path, instrument_directories: Iterable[Path]
) -> dict[str, tuple[Callable[[Samples], Samples], float]]:
    """Return (audio transform, speed factor for the reference) by the name of the variation."""
    high_pass = signal.butter(8, 150, "high", fs=SAMPLE_RATE_HZ, output="sos")
    click, kit = (render_percussion(pattern, soundfont) for pattern in (METRONOME, DRUM_KIT))
    same_speed_transforms = {
        "30 dB quieter, in 16 bits": lambda x: np.round(x * 10**-1.5 * 2**15) / 2**15,
        "Nothing under 150 Hz": partial(signal.sosfilt, high_pass),
        "Clipped at half its peak": clip_at_half_peak,
        "AAC at 32 kbit/s": lambda x: apply_codec(x, "aac", "memo.m4a", 32_000),
        "Opus at 16 kbit/s": lambda x: apply_codec(x, "libopus", "memo.opus", 16_000),
        "A metronome, 10 dB down": lambda x: mix_at_snr(x, np.resize(click, len(x)), 10).samples,
        "A drum kit, 10 dB down": lambda x: mix_at_snr(x, np.resize(kit, len(x)), 10).samples,
    }
    for directory in instrument_directories:
        music = np.concatenate([read_excerpt(path)[0] for path in sorted(directory.iterdir())])
        same_speed_transforms[f"{directory.name}, 12 dB down"] = partial(
            mix_excerpt, music=music, rng=np.random.default_rng(0)
        )
    return {
        "As recorded": (np.asarray, 1),
        **{
            f"A = {a4_hz} Hz": (partial(change_speed, speed=a4_hz / 440), a4_hz / 440)
            for a4_hz in TUNINGS_HZ
        },
        **{name: (transform, 1) for name, transform in same_speed_transforms.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean_directory", type=Path, help="labelled recordings")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--soundfont", type=Path, default="/usr/share/sounds/sf2/TimGM6mb.sf2")
    parser.add_argument(
        "--instruments", type=Path, nargs="*", default=(), help="a directory of audio for each"
    )
    arguments = parser.parse_args()
    for name, (transform, speed) in create_variations(
        arguments.soundfont, arguments.instruments
    ).items():
        results = defaultdict(list)
        for recording in find_labelled_recordings(arguments.clean_directory)[0]:
            samples = transform(read_excerpt(recording.audio_path)[0])
            reference = read_note_table(recording.reference_path).shift_and_scale(0, speed)
            for mode, take in transcribe_both_stages([samples], arguments.model).items():
                results[mode].append(evaluate_take(recording, reference, take))
        scores = {
            mode: average_scores(average_scores_by_subset(mode_results).values())["note"]
            for mode, mode_results in results.items()
        }
        print(
            name,
            *(f"{mode} {score.f1:.1f}" for mode, score in scores.items()),
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    main()
