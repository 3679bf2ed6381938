"""Build the installer for this system. Run it through scripts/build-installer."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PyInstaller.__main__ import run as run_pyinstaller

from scripts.installer import linux, macos, windows
from scripts.installer.icon import write_icon
from scripts.installer.licenses import collect_licenses
from scripts.installer.product import SOURCE_DIRECTORY

_PLATFORM_MODULES = {"linux": linux, "darwin": macos, "win32": windows}
_ICON_NAMES = {"darwin": "icon.icns", "win32": "icon.ico"}


def freeze_app(build_directory: Path) -> None:
    """Write the directory `rtamt`, and on macOS the bundle, into `build_directory`."""
    collect_licenses(build_directory / "licenses")
    icon_path = ""
    if icon_name := _ICON_NAMES.get(sys.platform):
        icon_path = str(build_directory / icon_name)
        write_icon(Path(icon_path))
    run_pyinstaller(
        [
            "--log-level=WARN",
            f"--distpath={build_directory}",
            f"--workpath={build_directory / 'work'}",
            str(SOURCE_DIRECTORY / "rtamt.spec"),
            "--",
            str(build_directory / "licenses"),
            icon_path,
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-installer", description=__doc__)
    parser.add_argument("output_directory", type=Path, nargs="?", default=Path("dist"))
    output_directory = parser.parse_args().output_directory.resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="rtamt-installer-") as directory:
        freeze_app(Path(directory))
        path = _PLATFORM_MODULES[sys.platform].create_package(Path(directory), output_directory)
    print(f"{path}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
