"""The geometry and painting of the 88 keys."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter

from rtamt.constants import MAX_PITCH, MIN_PITCH
from rtamt.notes.pitch_names import format_pitch
from rtamt_gui.views import theme

PITCHES = range(MIN_PITCH, MAX_PITCH + 1)
# Offset of each black key from the gap between its neighbours, in white key widths.
_BLACK_OFFSETS = {1: -0.08, 3: 0.08, 6: -0.1, 8: 0.0, 10: 0.1}
_WHITE_KEY_COUNT = 52
_MIN_LABELLED_PX = 9  # the neighbours of a narrower key cover its label
_BLACK_WIDTH_RATIO, _BLACK_LENGTH_RATIO = 0.62, 0.62


def is_black(pitch: int) -> bool:
    return pitch % 12 in _BLACK_OFFSETS


class KeyboardLayout:
    def __init__(self, area: QRectF) -> None:
        self.area = area
        self.keys: dict[int, QRectF] = {}
        width, white_key_count = area.width() / _WHITE_KEY_COUNT, 0
        for pitch in PITCHES:
            if is_black(pitch):
                left = (
                    area.left()
                    + (white_key_count + _BLACK_OFFSETS[pitch % 12] - _BLACK_WIDTH_RATIO / 2)
                    * width
                )
                size = (
                    round(width * _BLACK_WIDTH_RATIO),
                    round(area.height() * _BLACK_LENGTH_RATIO),
                )
                self.keys[pitch] = QRectF(round(left), area.top(), *size)
            else:
                left, right = (
                    round(area.left() + n * width) for n in (white_key_count, white_key_count + 1)
                )
                self.keys[pitch] = QRectF(left, area.top(), right - left - 1, area.height())
                white_key_count += 1
        self.lanes = {}  # (left, width) in pixels of each pitch's notes
        for pitch, key in self.keys.items():
            inset = 0 if is_black(pitch) else round(width * 0.1)
            self.lanes[pitch] = (key.left() + inset, key.width() - 2 * inset)

    def paint(self, painter: QPainter) -> None:
        painter.fillRect(self.area, theme.apply_opacity(theme.get_current_theme().faint, 0.6))
        for pitch in sorted(PITCHES, key=is_black):
            self._paint_key(painter, pitch, None)

    def paint_active_keys(self, painter: QPainter, colours: dict[int, QColor]) -> None:
        """Repaint the active keys in `colours`, by pitch, over the output of `paint`."""
        black_neighbours = {n for pitch in colours for n in (pitch - 1, pitch + 1) if is_black(n)}
        for pitch in sorted((colours.keys() | black_neighbours) & self.keys.keys(), key=is_black):
            self._paint_key(painter, pitch, colours.get(pitch))

    def _paint_key(self, painter: QPainter, pitch: int, active_colour: QColor | None) -> None:
        key, colours = self.keys[pitch], theme.get_current_theme()
        painter.setPen(Qt.PenStyle.NoPen)
        if is_black(pitch):
            painter.fillRect(key, QColor(colours.black_key))
            gradient = QLinearGradient(QPointF(0, key.top()), QPointF(0, key.bottom()))
            gradient.setColorAt(0, active_colour or QColor(colours.black_key))
            gradient.setColorAt(1, active_colour or QColor(colours.black_key).lighter(210))
            painter.fillRect(key.adjusted(1, 0, -1, -1 if active_colour else -3), gradient)
            return
        painter.fillRect(key, active_colour or QColor(colours.white_key))
        if not active_colour:
            painter.fillRect(key.adjusted(0, key.height() - 3, 0, 0), QColor(0, 0, 0, 28))
        if pitch % 12 == 0 and pitch != MAX_PITCH and key.width() >= _MIN_LABELLED_PX:
            painter.setFont(theme.create_font(min(10, max(7, int(key.width() * 0.6)))))
            painter.setPen(QColor(theme.LIGHT.text if active_colour else theme.LIGHT.muted))
            alignment = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom
            painter.drawText(key.adjusted(-4, 0, 4, -6), alignment, format_pitch(pitch))
