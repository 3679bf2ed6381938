"""Build the Debian package."""

import shutil
import subprocess
import sys
from pathlib import Path

from scripts.installer.exclusions import TocEntry
from scripts.installer.product import (
    DISTRIBUTION,
    ICON_PATH,
    PUBLISHER,
    SOURCE_DIRECTORY,
    SUMMARY,
    VERSION,
)

_APP_DIRECTORY = Path("opt/rtamt")
_HOST_SONAMES = {"libjack": "libjack.so.0", "libasound": "libasound.so.2"}
# dpkg-shlibdeps cannot detect these: PortAudio is loaded by name, and text needs a font.
_UNLINKED_DEPENDENCIES = "libportaudio2, fonts-dejavu-core"
_RECOMMENDATIONS = "fonts-inter, libasound2-plugins, xdg-utils"


def create_package(build_directory: Path, output_directory: Path) -> Path:
    """Write the package of the frozen app in `build_directory`. Return its path."""
    root = build_directory / "debian" / DISTRIBUTION  # the layout that dpkg-shlibdeps expects
    _install_files(build_directory / "rtamt", root)
    files = [path for path in root.rglob("*") if path.is_file(follow_symlinks=False)]
    binaries = list(filter(_is_elf_file, files))
    for binary in binaries:
        link_host_audio(binary)
    (root / "DEBIAN").mkdir()
    architecture = _run_command("dpkg", "--print-architecture")
    fields = {
        "Package": DISTRIBUTION,
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": PUBLISHER,
        "Installed-Size": sum(path.stat().st_size for path in files) // 1024,
        "Depends": f"{_find_dependencies(root, binaries)}, {_UNLINKED_DEPENDENCIES}",
        "Recommends": _RECOMMENDATIONS,
        "Section": "sound",
        "Priority": "optional",
        "Description": SUMMARY,
    }
    (root / "DEBIAN/control").write_text(
        "".join(f"{name}: {value}\n" for name, value in fields.items())
    )
    _run_command("chmod", "-R", "u=rwX,go=rX", root)  # independent of the umask
    output_path = output_directory / f"rtamt-{VERSION}-linux-{architecture}.deb"
    _run_command("dpkg-deb", "--root-owner-group", "-Zxz", "--build", root, output_path)
    return output_path


def prefer_python_library(entry: TocEntry) -> TocEntry:
    """Select Python's own copy of a library such as Expat, since the system's may be too old."""
    destination, source, type_code = entry
    python_library = Path(sys.base_prefix, "lib", destination)
    is_replaced = source.startswith(("/lib", "/usr/lib")) and python_library.is_file()
    return destination, str(python_library) if is_replaced else source, type_code


def link_host_audio(binary: Path) -> None:
    """Link `binary` to the host's JACK and ALSA, instead of its wheel's renamed copies."""
    for needed in _run_command("patchelf", "--print-needed", binary).split():
        if host_soname := _HOST_SONAMES.get(needed.partition("-")[0]):
            _run_command("patchelf", "--replace-needed", needed, host_soname, binary)


def _install_files(frozen_directory: Path, root: Path) -> None:
    def prepare_path(relative_path: str | Path) -> Path:
        (root / relative_path).parent.mkdir(parents=True, exist_ok=True)
        return root / relative_path

    frozen_directory.move(prepare_path(_APP_DIRECTORY))
    prepare_path("usr/bin/rtamt").symlink_to("/" / _APP_DIRECTORY / "rtamt")
    shutil.copy(ICON_PATH, prepare_path("usr/share/icons/hicolor/scalable/apps/rtamt.svg"))
    shutil.copy(
        SOURCE_DIRECTORY / "rtamt.desktop", prepare_path("usr/share/applications/rtamt.desktop")
    )
    shutil.copy(
        root / _APP_DIRECTORY / "_internal/licenses/NOTICE.txt",
        prepare_path(f"usr/share/doc/{DISTRIBUTION}/copyright"),
    )


def _find_dependencies(root: Path, binaries: list[Path]) -> str:
    """Return the packages that `binaries` link to. Fails if a library is missing altogether."""
    (root.parent / "control").touch()
    options = ["-O", "--warnings=0", f"-l{root / _APP_DIRECTORY / '_internal'}"]
    output = _run_command("dpkg-shlibdeps", *options, *binaries, directory=root.parents[1])
    return output.removeprefix("shlibs:Depends=")


def _is_elf_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _run_command(*arguments: str | Path, directory: Path | None = None) -> str:
    return subprocess.check_output(arguments, text=True, cwd=directory).strip()
