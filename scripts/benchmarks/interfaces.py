"""Time each file feature through the API, the command and the app, on a short and a long input.

Needs Xvfb and GNU time. The API's and the app's times exclude start-up.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

import rtamt
from rtamt.evaluation.dataset import find_labelled_recordings
from rtamt.midi.reader import read_note_table
from rtamt.midi.writers import save_reference
from scripts.benchmarks.app import open_virtual_screen
from scripts.benchmarks.commands import compile_bytecode, time_command
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ
from tests.support.piano import read_at_jack_rate
from tests.support.window import open_file, open_window, run_event_loop, set_user_directory

DURATIONS_S = (10, 600)
SWEEP_SNRS_DB = (0, 12)


def join_recordings(source_directory: Path, path: Path, duration_s: int) -> Path:
    """Write the first `duration_s` of the recordings in stereo at 48 kHz, with their labels."""
    parts, intervals, start_s = [], [], 0.0
    for recording in find_labelled_recordings(source_directory)[0]:
        if start_s >= duration_s:
            break
        labels = read_note_table(recording.reference_path).shift_and_scale(-start_s)
        intervals += rtamt.Take.from_note_table(labels).intervals
        parts.append(read_at_jack_rate(recording.audio_path))
        start_s += len(parts[-1]) / JACK_SAMPLE_RATE_HZ
    samples = np.concatenate(parts)[: duration_s * JACK_SAMPLE_RATE_HZ]
    path.parent.mkdir()
    soundfile.write(path, np.outer(samples, [1, 0.8]), JACK_SAMPLE_RATE_HZ)
    kept = [replace(i, id=index) for index, i in enumerate(intervals) if i.onset_s < duration_s]
    save_reference(rtamt.Take(kept), path.with_suffix(".mid"))
    return path


def time_call[Result](name: str, function: Callable[[], Result]) -> Result:
    start_s = time.perf_counter()
    result = function()
    print(f"{name}: {time.perf_counter() - start_s:.2f} s", flush=True)
    return result


def measure_api(path: Path, output_directory: Path) -> None:
    def save_in_bars() -> None:
        rhythm = replace(rtamt.estimate_rhythm(take), quantization=rtamt.Quantization())
        rtamt.save_take(take, output_directory / "bars.mid", rhythm=rhythm, split_hands=True)

    def add_noise() -> None:
        samples, sample_rate_hz = rtamt.read_audio(path)
        noisy = rtamt.add_noise(samples, sample_rate_hz, 6)
        rtamt.save_audio(noisy, sample_rate_hz, output_directory / "noisy.wav")

    take = time_call("API, transcribe", lambda: rtamt.transcribe(path))
    time_call("API, bars", save_in_bars)
    time_call("API, score", lambda: rtamt.score_notes(path.with_suffix(".mid"), take))
    time_call("API, noise", add_noise)
    time_call(
        "API, sweep",
        lambda: rtamt.sweep_noise(path.parent, output_directory / "sweep", snrs_db=SWEEP_SNRS_DB),
    )


def measure_commands(path: Path, output_directory: Path) -> None:
    quiet_path, output_options = output_directory / "quiet.wav", ("--force", "-o")
    noise = np.random.default_rng(0).normal(0, 3e-4, 10 * JACK_SAMPLE_RATE_HZ)
    rtamt.save_audio(noise, JACK_SAMPLE_RATE_HZ, quiet_path)
    transcribe = ("transcribe", path, *output_options, output_directory / "notes.mid")
    sweep = ("sweep", path.parent, "--snr", ",".join(map(str, SWEEP_SNRS_DB)))
    for name, arguments in {
        "transcribe": transcribe,
        "transcribe in bars": (*transcribe, "--quantize", "--split-hands"),
        "evaluate": ("evaluate", path.parent),
        "noise": ("noise", path, "--snr", 6, *output_options, output_directory / "noisy.wav"),
        "sweep": (*sweep, *output_options, output_directory / "sweep"),
        "snr": ("snr", path),
        "room": ("room", quiet_path, path),
    }.items():
        time_command(f"Command, {name}", *arguments)


def measure_app(path: Path, output_directory: Path) -> None:
    def save_in_bars() -> None:
        controller.bars.toggle_quantization()
        controller.update_export_options(split_hands=True)
        controller.save_take(output_directory / "app.mid")

    with open_window(listen=False) as window:
        controller = window.controller
        run_event_loop(3)  # the backend starts meanwhile
        time_call("App, transcribe", lambda: open_file(window, path))
        time_call("App, bars", save_in_bars)


def main() -> None:
    from PySide6.QtWidgets import QApplication

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="directory with 600 s of labelled recordings")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name, open_virtual_screen(directory := Path(name)):
        set_user_directory(directory)
        compile_bytecode(directory)
        application = QApplication([])
        for index, duration_s in enumerate((DURATIONS_S[0], *DURATIONS_S)):
            path = directory / str(index) / "recording.wav"
            join_recordings(arguments.recordings, path, duration_s)
            print(f"{duration_s} s" if index else "Warm-up", flush=True)
            for measure in (measure_api, measure_commands, measure_app):
                with TemporaryDirectory() as output_name:  # a sweep would resume in a used one
                    measure(path, Path(output_name))
        application.shutdown()


if __name__ == "__main__":
    main()
