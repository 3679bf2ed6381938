"""Run an installed rtamt's file commands and its demo, and fail if one gives a wrong result.

It needs only the standard library. Paths are relative, so COMMAND may be `wine PATH/rtamt.exe`.
"""

import argparse
import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

_DEMO_DIRECTORY = Path(__file__).parents[2] / "rtamt" / "demo"
_RECORDING_NAMES = ("first", "second")  # two, so that worker processes start
_MIN_NOTE_F1 = 90


def check_commands(command: list[str], directory: Path) -> None:
    """Run `command` with each set of arguments in the empty `directory`."""

    def run_rtamt(arguments: str) -> str:
        print(f"rtamt {arguments}", flush=True)
        return subprocess.check_output([*command, *arguments.split()], cwd=directory, text=True)

    def check_score(arguments: str) -> None:
        note_f1 = json.loads(run_rtamt(f"evaluate {arguments} --json"))["scores"]["note"]["f1"]
        print(f"  note F1: {note_f1}", flush=True)
        assert note_f1 >= _MIN_NOTE_F1, f"The note F1 {note_f1} is below {_MIN_NOTE_F1}."

    for name in ("labelled", "live"):
        (directory / name).mkdir()
    for name in _RECORDING_NAMES:
        for suffix in (".flac", ".mid"):
            shutil.copy(_DEMO_DIRECTORY / f"demo{suffix}", directory / f"labelled/{name}{suffix}")

    assert run_rtamt("--version").startswith("rtamt ")
    assert "MIDI ports" in run_rtamt("devices")
    check_score("labelled")
    run_rtamt("transcribe labelled -o batch/")
    check_score("labelled --predictions batch")
    run_rtamt("demo --save live/first.mid")
    run_rtamt("transcribe labelled/second.flac -o live/second.mid")
    check_score("labelled --predictions live")
    run_rtamt("transcribe labelled/first.flac -o bars.mid --tempo auto --quantize")
    run_rtamt("noise labelled/first.flac --snr -30 -o noise.flac")
    assert json.loads(run_rtamt("room noise.flac labelled/first.flac --json"))
    run_rtamt("sweep labelled --snr 6,clean -o sweep --plot sweep.pdf")
    for name in ("bars.mid", "sweep.pdf", "sweep/report.html"):
        assert (directory / name).stat().st_size, f"{name} is empty."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="how to start rtamt")
    with TemporaryDirectory() as directory:
        check_commands(parser.parse_args().command, Path(directory))


if __name__ == "__main__":
    main()
