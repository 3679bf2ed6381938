"""Play recordings into `rtamt live` through JACK, and measure its delay and load."""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from rtamt.arrays import Floats
from rtamt.engine.model import load_model
from rtamt.evaluation.dataset import LabelledRecording, find_labelled_recordings
from rtamt.midi.reader import read_note_table
from rtamt.notes.note_table import NoteTable
from rtamt.options import Mode
from tests.support.command import CliProcess
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ, PERIOD_LENGTH, JackServer
from tests.support.piano import JackTestClient, read_at_jack_rate

# The test client delivers each period at its start; a microphone delivers it at its end.
CAPTURE_DELAY_S = PERIOD_LENGTH / JACK_SAMPLE_RATE_HZ
# A note-on matches a reference onset if its delay is within `DELAY_RANGE_S` above this minimum.
MIN_DELAY_S = {Mode.FASTEST: -0.02, Mode.STEADY: 0.08, Mode.REFINED: 0.4, Mode.OFFLINE: 1.55}
DELAY_RANGE_S = 0.25
SETTLING_S, QUIET_S = 6, 10  # before and during a measurement without notes


def compute_delays_s(reference: NoteTable, received_notes: NoteTable, min_delay_s: float) -> Floats:
    """Return each received note's delay from the latest matching reference onset, if it has one."""
    delays_s = []
    for pitch, onset_s in zip(
        received_notes.pitch, received_notes.onset_s + CAPTURE_DELAY_S, strict=True
    ):
        elapsed_s = onset_s - reference.onset_s[reference.pitch == pitch]
        candidates_s = elapsed_s[
            (elapsed_s > min_delay_s) & (elapsed_s < min_delay_s + DELAY_RANGE_S)
        ]
        delays_s += sorted(candidates_s)[:1]
    return np.array(delays_s)


def get_cpu_time_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure_load(processes: list[psutil.Process], wait: Callable[[], None]) -> float:
    """Return the fraction of one core that `processes` use while `wait` runs."""
    timer_start_s, cpu_start_s = time.perf_counter(), get_cpu_time_s(processes)
    wait()
    return (get_cpu_time_s(processes) - cpu_start_s) / (time.perf_counter() - timer_start_s)


def measure_quiet_load(processes: list[psutil.Process]) -> float:
    """The test client then outputs only its white noise, at -90 dBFS."""
    time.sleep(SETTLING_S)
    return measure_load(processes, lambda: time.sleep(QUIET_S))


def compute_steady_ratio(delays_ms: Floats, median_ms: float) -> float:
    return float(np.mean(abs(delays_ms - median_ms) <= 15))


def get_memory_mb(processes: list[psutil.Process]) -> tuple[float, float]:
    """Return (PSS, summed RSS). RSS excludes JACK's shared memory, which every client maps."""
    mappings = [mapping for process in processes for mapping in process.memory_maps()]
    non_jack_mappings = [
        mapping for mapping in mappings if not mapping.path.startswith("/dev/shm/jack")
    ]
    return sum(mapping.pss for mapping in mappings) / 1e6, sum(
        mapping.rss for mapping in non_jack_mappings
    ) / 1e6


@contextmanager
def open_private_jack_client() -> Iterator[JackTestClient]:
    """Yield a client. Child processes get its private server and a temporary takes directory."""
    server = JackServer()
    with TemporaryDirectory() as directory:
        os.environ.update(server.environment, XDG_DATA_HOME=directory)
        server.start()
        try:
            with closing(JackTestClient(server)) as piano:
                yield piano
        finally:
            server.stop()


def benchmark_mode(piano: JackTestClient, recordings: list[LabelledRecording], mode: Mode) -> None:
    timer_start_s = time.perf_counter()
    with CliProcess("live", "--device", "piano", "--mode", mode) as live:
        live.wait_for_output("Listening to")
        startup_s = time.perf_counter() - timer_start_s
        piano.connect_midi()
        main_process = psutil.Process(live.process.pid)
        processes = [main_process, *main_process.children(recursive=True)]
        audio = [
            np.pad(read_at_jack_rate(recording.audio_path), (0, JACK_SAMPLE_RATE_HZ))
            for recording in recordings
        ]
        quiet_load = measure_quiet_load(processes) if mode is Mode.FASTEST else None
        piano.play(np.concatenate(audio))
        load = measure_load(processes, lambda: piano.wait_until_played(max(0.7, MIN_DELAY_S[mode])))
        pss_mb, rss_mb = get_memory_mb(processes)
        if quiet_load is not None:
            pause_load = measure_quiet_load(processes)
            print(f"quiet room: load {quiet_load:.1%}; after playing {pause_load:.1%}")
        live.stop()
    received_notes = piano.get_received_midi()[0].to_note_table()
    piano.messages.clear()
    starts_s = np.cumsum([0, *map(len, audio)]) / JACK_SAMPLE_RATE_HZ
    parts_by_subset = defaultdict(list)
    for recording, start_s in zip(recordings, starts_s, strict=False):
        reference = read_note_table(recording.reference_path).shift_and_scale(-start_s)
        delays_s = compute_delays_s(reference, received_notes, MIN_DELAY_S[mode])
        parts_by_subset[recording.subset_name].append(1000 * delays_s)
    delays_by_subset = {name: np.concatenate(parts) for name, parts in parts_by_subset.items()}
    delays_ms = np.concatenate(list(delays_by_subset.values()))
    median_ms, p95_ms = np.percentile(delays_ms, [50, 95])
    subset_ratios = ", ".join(
        f"{name} {compute_steady_ratio(subset_ms, median_ms):.1%}"
        for name, subset_ms in delays_by_subset.items()
    )
    print(
        f"{mode}: {len(delays_ms)} notes in {starts_s[-1]:.0f} s; median {median_ms:.1f} ms, "
        f"95th percentile {p95_ms:.1f} ms, {compute_steady_ratio(delays_ms, median_ms):.1%} within "
        f"15 ms of the median ({subset_ratios}); load {load:.1%}, {pss_mb:.0f} MB PSS, "
        f"{rss_mb:.0f} MB RSS; listening after {startup_s:.2f} s",
        flush=True,
    )


def main() -> None:
    modes = load_model(None).metadata.modes  # any other mode would run as `refined`
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean_directory", type=Path, help="labelled recordings")
    parser.add_argument("--every", type=int, default=4, help="play every nth recording")
    parser.add_argument("--modes", type=Mode, nargs="+", choices=modes, default=modes)
    arguments = parser.parse_args()
    recordings = find_labelled_recordings(arguments.clean_directory)[0][:: arguments.every]
    with open_private_jack_client() as piano:
        for mode in arguments.modes:
            benchmark_mode(piano, recordings, mode)


if __name__ == "__main__":
    main()
