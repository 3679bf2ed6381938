"""A strip with the whole take's waveform, or its notes if it has no audio. A click scrolls."""

from PySide6.QtCore import QLineF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from rtamt.constants import MAX_PITCH, MIN_PITCH
from rtamt.notes.take import Note
from rtamt_gui.controller import Controller
from rtamt_gui.state.waveform import Waveform
from rtamt_gui.views import theme
from rtamt_gui.views.widgets import set_accessible_text

_HEIGHT_PX = 38
_REFRESH_INTERVAL_MS = 250
_MAX_NOTE_COUNT = 2000


class Overview(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._state = controller, controller.state
        self._take_id = self._state.take_info.id
        self.waveform = Waveform(controller.backend.audio)
        self._duration_s = 1.0
        self._pixmap, self._pixmap_key, self._marker = QPixmap(), object(), QRectF()
        self.setFixedHeight(_HEIGHT_PX)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        set_accessible_text(self, "Overview", "The whole take. Click or drag to go to a passage.")
        self.hide()
        timer = QTimer(self, interval=_REFRESH_INTERVAL_MS)
        timer.timeout.connect(self.refresh)
        timer.start()
        controller.viewport_changed.connect(self._update_marker)

    def refresh(self) -> None:
        state, timeline = self._state, self._state.timeline
        if state.take_info.id != self._take_id:
            self._take_id = state.take_info.id
            self.waveform = Waveform(self._controller.backend.audio)
        self.waveform.read_new_audio()
        self.setVisible(timeline.note_count > 0)
        content = self.waveform.duration_s or timeline.revision_count
        key = (self._take_id, content, self.size(), theme.get_current_theme())
        if self.isVisible() and key != self._pixmap_key:
            self._duration_s = max(self.waveform.duration_s, timeline.end_s, 1)
            self._pixmap, self._pixmap_key = self._render_content(), key
            self._update_marker()
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_current_theme()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.panel))
            painter.drawPixmap(self.rect(), self._pixmap)
            painter.fillRect(0, 0, self.width(), 1, QColor(colours.line))
            painter.setPen(QColor(colours.accent))
            painter.setBrush(theme.apply_opacity(colours.accent, 0.16))
            painter.drawRect(self._marker)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        time_s = event.position().x() / self.width() * self._duration_s
        self._controller.scroll_to(time_s - self._state.viewport.span_s / 2)

    def _update_marker(self) -> None:
        viewport, right_px = self._state.viewport, self.width() - 1
        left, right = (
            round(right_px * min(max(time_s / self._duration_s, 0), 1))
            for time_s in (viewport.start_s, viewport.end_s)
        )
        if (marker := QRectF(left, 1, right - left, _HEIGHT_PX - 2)) != self._marker:
            self._marker = marker
            self.update()

    def _render_content(self) -> QPixmap:
        ratio = self.devicePixelRatioF()
        pixmap = QPixmap(self.size() * ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        scale, middle = pixmap.width() / self._duration_s, pixmap.height() / 2
        extent = middle - 3 * ratio
        if column_count := round(self.waveform.duration_s * scale):
            heights = (extent * self.waveform.compute_columns(column_count)).tolist()
            lines = [QLineF(x, middle - dy, x, middle + dy) for x, dy in enumerate(heights)]
        else:
            intervals, lines = self._state.timeline.take.intervals, []  # `notes` would sort them
            sample = intervals[:: len(intervals) // _MAX_NOTE_COUNT + 1]
            for note in (interval for interval in sample if isinstance(interval, Note)):
                y = middle + extent * (1 - 2 * (note.pitch - MIN_PITCH) / (MAX_PITCH - MIN_PITCH))
                end_s = note.offset_s or note.onset_s
                lines.append(QLineF(note.onset_s * scale, y, end_s * scale + 1, y))
        with QPainter(pixmap) as painter:
            painter.setPen(QColor(theme.get_current_theme().muted))
            painter.drawLines(lines)
        return pixmap
