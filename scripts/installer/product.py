"""The names and paths that all three installers share."""

from importlib.metadata import metadata
from pathlib import Path

import rtamt_gui

DISTRIBUTION = "rtamt-piano"
VERSION = metadata(DISTRIBUTION)["Version"]
SUMMARY = metadata(DISTRIBUTION)["Summary"]
PUBLISHER = "The rtamt developers"
SOURCE_DIRECTORY = Path(__file__).parent
ICON_PATH = Path(rtamt_gui.__file__).parent / "views" / "resources" / "icon.svg"
