"""The main script of the frozen executables, and of their child processes."""

import multiprocessing
import os
import sys


def open_missing_streams() -> None:
    """A windowed executable on Windows has none, but rtamt duplicates file descriptor 2."""
    for descriptor, (name, mode) in enumerate([("stdin", "r"), ("stdout", "w"), ("stderr", "w")]):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8", closefd=False))


def restore_library_path() -> None:
    """Hide the bundled libraries from other programs, such as a file manager.

    This process is unaffected, because the dynamic linker reads the variable only at start-up.
    """
    os.environ.pop("LD_LIBRARY_PATH", None)
    if original_path := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
        os.environ["LD_LIBRARY_PATH"] = original_path
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"  # rtamt's own children set the path again


if __name__ == "__main__":
    open_missing_streams()
    if sys.platform == "linux":
        restore_library_path()
    multiprocessing.freeze_support()  # in a child process, runs its target and exits

    from rtamt.cli import main

    main()
