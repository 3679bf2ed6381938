"""Time the start-up of the command, and the transcription of many files."""

import argparse
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from rtamt.demo import DEMO_AUDIO
from rtamt.midi.reader import read_note_table
from rtamt.midi.writers import save_reference
from rtamt.notes.note_table import NoteTable
from rtamt.notes.take import Take
from tests.support.command import CLI_EXECUTABLE
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ
from tests.support.piano import read_at_jack_rate


def time_command(
    name: str, *arguments: object, repeat_count: int = 1, prefix: tuple[str, ...] = ()
) -> None:
    # GNU time, because a child's peak memory would otherwise start from this process's.
    command = ["/usr/bin/time", "-f", "%e %U %S %M", *prefix, CLI_EXECUTABLE, *map(str, arguments)]
    runs = [subprocess.run(command, capture_output=True, check=True) for _ in range(repeat_count)]
    measurements = np.array([run.stderr.split()[-4:] for run in runs], float)
    wall_s, user_s, system_s, peak_kb = np.median(measurements, axis=0)
    print(f"{name}: {wall_s:.2f} s, {user_s + system_s:.2f} s of CPU, {peak_kb / 1000:.0f} MB")


def compile_bytecode(directory: Path) -> None:
    """Cache bytecode in `directory`, as pip would, so that timings exclude compilation."""
    os.environ["PYTHONPYCACHEPREFIX"] = str(directory / "bytecode")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    path = write_recording(directory / "first" / "recording.wav", 1)
    for arguments in (("evaluate", path.parent), ("transcribe", path, "--format", "csv")):
        subprocess.run([CLI_EXECUTABLE, *arguments], capture_output=True, check=True)


def write_recording(path: Path, duration_s: int) -> Path:
    """Write the looped demo in stereo at 48 kHz, and its reference MIDI file. Return `path`."""
    demo_samples, reference = (
        read_at_jack_rate(DEMO_AUDIO),
        read_note_table(DEMO_AUDIO.with_suffix(".mid")),
    )
    path.parent.mkdir(exist_ok=True)
    soundfile.write(
        path,
        np.outer(np.resize(demo_samples, duration_s * JACK_SAMPLE_RATE_HZ), [1, 0.8]),
        JACK_SAMPLE_RATE_HZ,
    )
    rows = [
        (start_s + onset_s, start_s + offset_s, pitch, velocity)
        for start_s in np.arange(0, duration_s, len(demo_samples) / JACK_SAMPLE_RATE_HZ)
        for pitch, velocity, onset_s, offset_s in zip(
            reference.pitch, reference.velocity, reference.onset_s, reference.offset_s, strict=True
        )
    ]
    onsets_s, offsets_s, pitches, velocities = map(np.array, zip(*rows, strict=True))
    table = NoteTable(onsets_s, offsets_s, pitches, velocities, np.zeros((0, 2)))
    save_reference(Take.from_note_table(table), path.with_suffix(".mid"))
    return path


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as name:
        directory = Path(name)
        compile_bytecode(directory)
        time_command("--help", "--help", repeat_count=5)
        output_options = ("-o", f"{directory}/out/", "--force")
        path = write_recording(directory / "source" / "recording.wav", 60)
        paths = [shutil.copy(path, directory / f"{n}.wav") for n in range(20)]
        one_core_prefix = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
        time_command(
            "20 files of 60 s, one core",
            "transcribe",
            *paths,
            *output_options,
            prefix=one_core_prefix,
        )
        time_command("20 files of 60 s, all cores", "transcribe", *paths, *output_options)


if __name__ == "__main__":
    main()
