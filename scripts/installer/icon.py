"""Convert the app's icon for Windows and macOS."""

from pathlib import Path

from PIL import ImageQt
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

from scripts.installer.product import ICON_PATH

_SIZE_PX = 1024  # the largest image in an ICNS file


def write_icon(output_path: Path) -> None:
    """The suffix of `output_path`, .ico or .icns, selects the format."""
    reader = QImageReader(str(ICON_PATH))
    reader.setScaledSize(QSize(_SIZE_PX, _SIZE_PX))
    ImageQt.fromqimage(reader.read()).save(output_path)
