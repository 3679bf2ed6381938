"""The Help and About dialogs."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence, QTextCursor, QTextDocument
from PySide6.QtWidgets import QDialog, QTextBrowser, QWidget

import rtamt
from rtamt_gui.views.dialogs import create_message_box
from rtamt_gui.views.theme import RESOURCE_DIRECTORY
from rtamt_gui.views.widgets import STRETCH, Button, create_column, create_row

_ABOUT_TEXT = (
    "Turns the sound of a piano into MIDI, on this computer. Nothing is uploaded.\n\n"
    "The code has the MIT licence. The built-in model has CC BY-NC-SA 4.0, which excludes "
    "commercial use, and the demo has CC BY 3.0. The piano sound is from Frank Wen's Fluid "
    "SoundFont, under the MIT licence. The app uses Qt under the LGPL. An installer's "
    "build includes FFmpeg with x264 and x265, so it is under the GPL, version 3: see NOTICE.txt "
    "in its licenses directory."
)


class HelpDialog(QDialog):
    """A short guide, followed by the shortcuts of `window`."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setWindowTitle("Help")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(620, 520)
        self.text_view = QTextBrowser()
        self.text_view.setAccessibleName("Help")
        self.text_view.document().setDocumentMargin(16)
        guide = (RESOURCE_DIRECTORY / "help.md").read_text(encoding="utf-8")
        self.text_view.setMarkdown(guide + _format_shortcuts(window))
        _add_paragraph_spacing(self.text_view.document())
        buttons = create_row(STRETCH, Button("Close", "Close the help.", self.reject))
        self.setLayout(create_column(self.text_view, buttons, margins=(16, 14, 16, 14)))


def show_about(parent: QWidget) -> None:
    message_box = create_message_box(parent, f"rtamt {rtamt.__version__}\n\n{_ABOUT_TEXT}")
    message_box.setWindowTitle("About rtamt")
    message_box.setIconPixmap(parent.windowIcon().pixmap(64))
    message_box.open()


def _add_paragraph_spacing(document: QTextDocument) -> None:
    """Qt's Markdown reader ignores style sheets."""
    block = document.begin()
    while (block := block.next()).isValid():
        block_format = block.blockFormat()
        block_format.setTopMargin(18 if block_format.headingLevel() else 4)
        QTextCursor(block).setBlockFormat(block_format)


def _format_shortcuts(window: QWidget) -> str:
    actions = window.findChildren(QAction)
    return "".join(
        f"- `{action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)}` "
        f"{action.text()}\n"
        for action in actions
        if action.text() and not action.shortcut().isEmpty()
    )
