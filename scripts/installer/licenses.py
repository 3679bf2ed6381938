"""Collect the licences of everything in the frozen app."""

import re
import shutil
import sys
import sysconfig
from importlib.metadata import Distribution, distributions
from pathlib import Path

from scripts.installer.product import SOURCE_DIRECTORY

_LICENSE_PATTERN = re.compile(r"licen[cs]e|copying|notice|authors|/sboms/", re.IGNORECASE)
_CODE_SUFFIXES = (".py", ".pyc", ".pyi")


def collect_licenses(output_directory: Path) -> None:
    """Write the notice, and the licence files of Python and of each installed distribution."""
    shutil.copytree(SOURCE_DIRECTORY / "notices", output_directory)
    python_directory = sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib")
    python_license = min(Path(python_directory).glob("LICENSE*.txt"))
    shutil.copy(python_license, output_directory / "Python.txt")
    for distribution in distributions():
        _copy_license_files(distribution, output_directory)


def _copy_license_files(distribution: Distribution, output_directory: Path) -> None:
    name = f"{distribution.name}-{distribution.version}"
    files = [
        file
        for file in distribution.files or ()
        if _LICENSE_PATTERN.search(file.as_posix()) and file.suffix not in _CODE_SUFFIXES
    ]
    if not files:
        raise FileNotFoundError(f"The distribution {name} has no licence file.")
    for file in files:
        output_path = output_directory.joinpath(name, *file.parts[1:])
        output_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file.locate(), output_path)
