"""What PyInstaller finds but the app must not contain."""

import re
import sys
from pathlib import Path

MODULES = [
    *("rtamt_training", "torch", "rtmidi"),  # extras
    *("tkinter", "readline", "sqlite3", "setuptools", "PySide6.QtNetwork"),  # optional imports
]

# Each hook runs in every child process. matplotlib's leaves a temporary directory if the process
# is killed. PySide6's imports Qt, and is needed only for the layout of a macOS bundle.
RUNTIME_HOOKS = ["pyi_rth_mplconfig", *["pyi_rth_pyside6"] * (sys.platform != "darwin")]

_FILE_PATTERNS = [
    # These must match the host's audio servers and graphics drivers; see `linux.link_host_audio`.
    r"lib(jack|asound|stdc\+\+|gcc_s)[-.][^/]*so[.\d]*$",
    r"supriya_midi\.(libs)?/",  # libjack's own dependencies
    r"-asio\.dll$",  # not loaded by default, and under Steinberg's licence
    r"(libonnxruntime\.so[.\d]*|onnxruntime\.dll)$",  # the C API, which Python does not use
    r"direct_url\.json$",  # holds the path of the checkout
    # The app draws raster widgets on a desktop, in English, and its only image format is SVG.
    r"PySide6/(Qt/)?translations/",
    r"plugins/(egldeviceintegrations|generic|xcbglintegrations)/",
    r"plugins/imageformats/(?!(lib)?qsvg)",
    r"plugins/platforms/libq(eglfs|linuxfb|minimalegl|vkkhrdisplay|vnc)",
    r"libqgtk3|qtvirtualkeyboardplugin|opengl32sw|libQt6(Egl|Network)",
]
_FILE_PATTERN = re.compile("|".join(_FILE_PATTERNS))

type TocEntry = tuple[str, str, str]  # PyInstaller's (destination, source, type code)


def filter_files(entries: list[TocEntry]) -> list[TocEntry]:
    """Remove the excluded files, and the symbolic links to them."""
    return [
        (destination, source, type_code)
        for destination, source, type_code in entries
        if not _is_excluded(destination) and not (type_code == "SYMLINK" and _is_excluded(source))
    ]


def _is_excluded(path: str) -> bool:
    return bool(_FILE_PATTERN.search(Path(path).as_posix()))
