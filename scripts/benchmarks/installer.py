"""Install the Linux package in a minimal Debian without Python, and time the app's start-up.

JACK, the X server and a piano that is already playing run outside that root.
Run it as root. It requires debootstrap, bubblewrap and x11-utils, and the tools of scripts/test.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from rtamt.demo import DEMO_AUDIO
from rtamt.evaluation.metrics import compute_note_score
from rtamt.midi.reader import read_note_table
from scripts.benchmarks.live import open_private_jack_client
from scripts.installer.check import check_commands
from tests.support.piano import JackTestClient, read_at_jack_rate
from tests.support.waiting import wait_until
from tests.support.window import save_preferences, set_user_directory

DEMO_NOTES = read_note_table(DEMO_AUDIO.with_suffix(".mid"))
LIVE_DELAY_S = 0.03  # subtracted before scoring, whose tolerance is 50 ms
MIN_NOTE_F1 = 85
# JACK uses /dev/shm, and ONNX Runtime reads /sys.
DEVICE_OPTIONS = "--dev-bind /dev /dev --proc /proc --ro-bind /sys /sys".split()


def install_package(package_path: Path, root: Path) -> None:
    """Create `root` unless it exists, and install the package with only its dependencies."""
    if not root.exists():
        subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root], check=True)
    package_path.copy(root / "package.deb")
    install_command = "apt-get install -qq --reinstall --no-install-recommends /package.deb"
    subprocess.run(
        ["bwrap", "--bind", root, "/", *DEVICE_OPTIONS, *install_command.split()],
        env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    python_paths = [*root.glob("usr/bin/python*"), *root.glob("usr/lib/*/libpython*")]
    assert not python_paths, f"{root} contains {python_paths}."


def create_command(root: Path, directory: Path) -> list[str]:
    """Return a command that starts rtamt in a read-only `root`, with `directory` as its home."""
    mounts = f"--ro-bind {root} / --tmpfs /tmp --bind {directory} {directory}".split()
    variables = f"--setenv HOME {directory} --setenv PATH /usr/bin --unsetenv PYTHONPATH".split()
    return ["bwrap", *mounts, *DEVICE_OPTIONS, *variables, "rtamt"]


@contextmanager
def run_process(*command: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def get_first_window_time_s(window_events: subprocess.Popen[str]) -> float:
    """Block until xev reports a mapped window."""
    assert window_events.stdout
    next(line for line in window_events.stdout if line.startswith("MapNotify"))
    return time.perf_counter()


def evict_page_cache(root: Path) -> None:
    os.sync()
    for path in root.rglob("*"):
        if path.is_file(follow_symlinks=False):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_launch(piano: JackTestClient, command: list[str], is_scored: bool) -> list[float]:
    """Return the seconds to the window and to the first note-on, and the CPU seconds until then."""
    audio = read_at_jack_rate(DEMO_AUDIO)
    xev_command = ["stdbuf", "-oL", "xev", "-root", "-event", "substructure"]
    with ThreadPoolExecutor() as executor, run_process(*xev_command) as window_events:
        window_time = executor.submit(get_first_window_time_s, window_events)
        piano.messages.clear()
        piano.play(audio)
        launch_s, launch_position_s = time.perf_counter(), piano.time_s
        with psutil.Popen(command) as sandbox:
            try:
                piano.connect_midi()
                wait_until(lambda: any(m.type == "note_on" for _, m in list(piano.messages)))
                first_note_s = time.perf_counter() - launch_s
                # The four times include those of children that have exited.
                cpu_s = sum(sum(p.cpu_times()[:4]) for p in sandbox.children(recursive=True))
                window_s = window_time.result(timeout=30) - launch_s
                if is_scored:
                    check_notes(piano, launch_position_s + first_note_s)
            finally:
                for app in sandbox.children():
                    app.terminate()
        assert sandbox.returncode == 0, f"The app exited with status {sandbox.returncode}."
    return [window_s, first_note_s, cpu_s]


def check_notes(piano: JackTestClient, start_s: float) -> None:
    """Score the notes that arrive from `start_s` until the end of the demo."""
    piano.wait_until_played()
    received = piano.get_received_midi()[0].to_note_table().shift_and_scale(LIVE_DELAY_S)
    tables = [notes.select(notes.onset_s > start_s) for notes in (DEMO_NOTES, received)]
    note_f1 = compute_note_score(*tables).f1
    print(f"Note F1 at the MIDI port: {note_f1:.1f}, over {len(tables[0])} notes")
    assert note_f1 >= MIN_NOTE_F1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="from scripts/build-installer")
    parser.add_argument("root", type=Path, help="created if it does not exist")
    parser.add_argument("--launches", type=int, default=7, help="with a warm page cache")
    parser.add_argument("--commands", action="store_true", help="also check the file commands")
    arguments = parser.parse_args()
    root = arguments.root.resolve()
    install_package(arguments.package, root)
    print(f"Package: {arguments.package.stat().st_size / 1e6:.1f} MB")
    with (
        open_private_jack_client() as piano,
        run_process("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1440x900x24") as server,
        TemporaryDirectory() as directory,
    ):
        assert server.stdout
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        set_user_directory(directory)
        save_preferences(device="piano")
        command = create_command(root, Path(directory))
        evict_page_cache(root)
        cold_s = measure_launch(piano, command, is_scored=True)
        warm_s = [measure_launch(piano, command, False) for _ in range(arguments.launches)]
        rows = {"First launch, cold": cold_s, "Median": np.median(warm_s, 0)}
        for title, times_s in (rows | {"Maximum": np.max(warm_s, 0)}).items():
            print("{}: window {:.2f} s, first note {:.2f} s, CPU {:.2f} s".format(title, *times_s))
        print(f"Load average: {os.getloadavg()[0]:.1f}")
        if arguments.commands:
            check_commands(command, Path(directory))


if __name__ == "__main__":
    main()
