"""Compile the Windows installer with NSIS."""

import os
import shutil
import subprocess
from pathlib import Path

from rtamt.utils.vc_runtime import DLL_NAMES
from scripts.installer.product import PUBLISHER, SOURCE_DIRECTORY, VERSION


def create_package(build_directory: Path, output_directory: Path) -> Path:
    """Write the installer of the frozen app in `build_directory`. Return its path."""
    copy_vc_runtime(build_directory / "rtamt" / "_internal")
    default_directory = Path(os.environ["PROGRAMFILES(X86)"], "NSIS")  # NSIS leaves PATH unchanged
    compiler = shutil.which("makensis") or default_directory / "makensis.exe"
    output_path = output_directory / f"rtamt-{VERSION}-windows-x64-setup.exe"
    definitions = {
        "VERSION": VERSION,
        "PUBLISHER": PUBLISHER,
        "BUILD_DIRECTORY": build_directory,
        "OUTPUT_PATH": output_path,
    }
    options = [f"-D{name}={value}" for name, value in definitions.items()]
    subprocess.run([compiler, "-V2", "-WX", *options, SOURCE_DIRECTORY / "rtamt.nsi"], check=True)
    return output_path


def copy_vc_runtime(library_directory: Path) -> None:
    """PyInstaller may take these from another program on PATH, or put them only beside Qt."""
    for dll_name in DLL_NAMES:
        shutil.copy(Path(os.environ["SYSTEMROOT"], "System32", dll_name), library_directory)
