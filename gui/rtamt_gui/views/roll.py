"""The piano roll. Notes rise from the keys that played them; the pedal has a lane at the right."""

from math import ceil

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QLinearGradient,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from rtamt.notes.take import Interval, Note
from rtamt_gui.controller import Controller
from rtamt_gui.edit_commands import EditCommands
from rtamt_gui.state.note_text import describe_interval
from rtamt_gui.state.view_state import Phase, format_time
from rtamt_gui.views import theme
from rtamt_gui.views.bar_grid import BarGrid
from rtamt_gui.views.keyboard import PITCHES, KeyboardLayout, is_black
from rtamt_gui.views.playhead import paint_playhead
from rtamt_gui.views.roll_mouse import RollMouse
from rtamt_gui.views.roll_overlay import paint_editing_overlay

_RULER_PX, _PEDAL_PX = 50, 34
_TICKS_S = (1, 2, 5, 10, 15, 30)
_TICK_GAP_PX = 56
_MIN_NOTE_HEIGHT_PX, _OVERHANG_PX = 3.0, 8.0
_MAX_ROUNDED_NOTES = 400  # above this, plain rectangles maintain the frame rate
_GLOW_PX = 26
_SUSTAIN_OPACITY = 0.24
_WHEEL_STEP = 120  # the angle delta of one mouse wheel notch


class Roll(QWidget):
    menu_requested = Signal(QPoint)  # in global coordinates

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._background, self._background_key = QPixmap(), object()
        self._time_axis = (0.0, 1.0, 0.0)  # start in seconds, pixels per second, maximum y
        self.mouse = RollMouse(self, controller, EditCommands(controller))
        self.keyboard = KeyboardLayout(QRectF())
        self._bar_grid = BarGrid(controller.state)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Piano roll")
        self.setAccessibleDescription("Up and Down scroll; Left and Right select a note.")
        self.setMouseTracking(True)
        controller.editor.selection_changed.connect(self.update)
        controller.editor.preview_ready.connect(self.repaint)
        controller.viewport_changed.connect(self.update)

    def get_interval_rect(self, interval: Interval) -> QRectF:
        return self._compute_rect(interval, interval.onset_s, interval.offset_s)

    def time_to_y_px(self, time_s: float) -> float:
        """Convert a take time to the last frame's coordinates."""
        start_s, scale, _ = self._time_axis
        return (time_s - start_s) * scale

    def y_px_to_time(self, y_px: float) -> float:
        start_s, scale, _ = self._time_axis
        return start_s + y_px / scale

    def paintEvent(self, event: QPaintEvent) -> None:
        cache_key = (self.size(), self.devicePixelRatioF(), theme.get_current_theme())
        if cache_key != self._background_key:
            self._background, self._background_key = self._render_background(), cache_key
        controller, viewport = self._controller, self._controller.state.viewport
        keyboard_top_px = self.keyboard.area.top()
        self._time_axis = (
            viewport.start_s,
            keyboard_top_px / viewport.span_s,
            keyboard_top_px + _OVERHANG_PX,
        )
        intervals = controller.state.timeline.find_intervals(viewport.start_s, viewport.end_s)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._background)
            painter.setClipRect(QRectF(0, 0, self.width(), keyboard_top_px))
            if rhythm := controller.state.rhythm:
                self._bar_grid.paint_lines(painter, rhythm, self.keyboard.area)
            elif controller.state.timeline.note_count:
                self._paint_ruler(painter)
            if len(intervals) <= _MAX_ROUNDED_NOTES:
                self._paint_sustain_tails(painter)
            self._paint_intervals(painter, intervals)
            paint_playhead(
                painter,
                controller.state,
                QRectF(_RULER_PX, 0, self.width() - _RULER_PX, keyboard_top_px),
            )
            paint_editing_overlay(painter, self, controller.state, intervals)
            if rhythm and rhythm.quantization:
                self._bar_grid.paint_quantized_notes(painter, rhythm, self.get_interval_rect)
            painter.setClipping(False)
            if (
                controller.state.phase.is_receiving_audio
                or controller.state.phase is Phase.REPLAYING
            ):
                playhead_s = controller.state.playhead_s
                time_s = viewport.head_s if playhead_s is None else playhead_s
                self._paint_active_intervals(
                    painter, controller.state.timeline.find_intervals(time_s, time_s)
                )

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches = event.angleDelta().y() / _WHEEL_STEP
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._controller.zoom(1.2**notches)
        else:
            self._controller.scroll_by(-0.12 * notches)

    def event(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() is pinch:
            self._controller.zoom(1 + event.value())
            return True
        if isinstance(event, QHelpEvent) and event.type() is QEvent.Type.ToolTip:
            self._show_tooltip(event)
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouse.handle_press(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mouse.handle_move(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouse.handle_release()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mouse.handle_double_click(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_requested.emit(event.globalPos())

    def _show_tooltip(self, event: QHelpEvent) -> None:
        if interval := self.mouse.find_interval(QPointF(event.pos())):
            rect = self.get_interval_rect(interval).toRect().adjusted(-2, -2, 2, 2)
            QToolTip.showText(event.globalPos(), describe_interval(interval), self, rect)
        else:
            QToolTip.hideText()

    def _compute_rect(self, interval: Interval, from_s: float, to_s: float | None) -> QRectF:
        """Return a rectangle in the last frame's coordinates. It may exceed the roll slightly."""
        start_s, scale, max_y_px = self._time_axis
        top = max((from_s - start_s) * scale, -_OVERHANG_PX)
        bottom = max_y_px if to_s is None else min((to_s - start_s) * scale - 1, max_y_px)
        left, width = (
            self.keyboard.lanes[interval.pitch] if isinstance(interval, Note) else self._pedal_lane
        )
        return QRectF(left, top, width, max(bottom - top, _MIN_NOTE_HEIGHT_PX))

    def _render_background(self) -> QPixmap:
        colours, width = theme.get_current_theme(), self.width() - _RULER_PX - _PEDAL_PX
        height = round(min(max(width / 52 * 5.2, 56), 132, self.height() / 3))
        keyboard_top_px = self.height() - height
        self.keyboard = KeyboardLayout(QRectF(_RULER_PX, keyboard_top_px, width, height))
        self._pedal_rect = QRectF(
            self.width() - _PEDAL_PX + 11, keyboard_top_px + 8, 12, min(height - 30, 40)
        )
        self._pedal_lane = (self._pedal_rect.left(), self._pedal_rect.width())
        pixmap = QPixmap(self.size() * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(QColor(colours.roll_background))
        with QPainter(pixmap) as painter:
            for pitch in PITCHES:
                key = self.keyboard.keys[pitch]
                if is_black(pitch):
                    painter.fillRect(
                        QRectF(key.left(), 0, key.width(), keyboard_top_px), QColor(colours.lane)
                    )
                elif pitch % 12 == 0:
                    line = QRectF(key.left() - 1, 0, 1, keyboard_top_px)
                    painter.fillRect(line, theme.apply_opacity(colours.line, 0.6))
            for left in (_RULER_PX - 1, _RULER_PX + width - 1):
                painter.fillRect(QRectF(left, 0, 1, self.height()), QColor(colours.line))
            self.keyboard.paint(painter)
            painter.fillRect(
                QRectF(_RULER_PX, keyboard_top_px - 2, width - 1, 2), QColor(colours.accent)
            )
            self._paint_pedal(painter, QColor(colours.hover))
            painter.setFont(theme.create_font(10))
            painter.setPen(QColor(colours.muted))
            label = QRectF(self.width() - _PEDAL_PX, self.height() - 21, _PEDAL_PX, 16)
            painter.drawText(label, Qt.AlignmentFlag.AlignCenter, "Ped.")
        return pixmap

    def _paint_ruler(self, painter: QPainter) -> None:
        viewport, colours, area = (
            self._controller.state.viewport,
            theme.get_current_theme(),
            self.keyboard.area,
        )
        scale = area.top() / viewport.span_s
        step_s = next((s for s in _TICKS_S if s * scale >= _TICK_GAP_PX), _TICKS_S[-1])
        painter.setFont(theme.create_font(10))
        painter.setPen(QColor(colours.muted))
        alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
        for time_s in range(
            max(0, int(viewport.start_s) // step_s * step_s), ceil(viewport.end_s), step_s
        ):
            y = round((time_s - viewport.start_s) * scale)
            painter.fillRect(
                QRectF(8, y, area.right() - 9, 1), theme.apply_opacity(colours.line, 0.6)
            )
            painter.drawText(QRectF(0, y + 3, _RULER_PX - 7, 14), alignment, format_time(time_s))

    def _paint_sustain_tails(self, painter: QPainter) -> None:
        """Paint a translucent tail for each note that the pedal sustains."""
        viewport, colours = self._controller.state.viewport, theme.get_current_theme()
        velocity_colours = theme.compute_velocity_colours(colours, _SUSTAIN_OPACITY)
        for note, sustain_end_s in self._controller.state.timeline.find_sustained_notes(
            viewport.start_s, viewport.end_s
        ):
            rect = self._compute_rect(note, note.onset_s, sustain_end_s)
            inset = round(rect.width() * 0.2)
            painter.fillRect(
                rect.adjusted(inset, 0, -inset, 0).toRect(), velocity_colours[note.velocity]
            )

    def _paint_intervals(self, painter: QPainter, intervals: list[Interval]) -> None:
        colours = theme.get_current_theme()
        velocity_colours, pedal_colour = (
            theme.compute_velocity_colours(colours),
            theme.apply_opacity(colours.good, 0.55),
        )
        rounded = len(intervals) <= _MAX_ROUNDED_NOTES
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, rounded)
        painter.setPen(Qt.PenStyle.NoPen)
        # White keys' notes are wider, and go underneath.
        for interval in sorted(intervals, key=lambda s: isinstance(s, Note) and is_black(s.pitch)):
            rect, colour = (
                self.get_interval_rect(interval),
                velocity_colours[interval.velocity] if isinstance(interval, Note) else pedal_colour,
            )
            if not interval.settled:
                painter.setPen(colour)
                painter.setBrush(theme.apply_opacity(colour, 0.35))
                painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), 3, 3)
                painter.setPen(Qt.PenStyle.NoPen)
            elif rounded:
                painter.setBrush(colour)
                painter.drawRoundedRect(rect, 3, 3)
            else:
                painter.fillRect(rect, colour)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def _paint_active_intervals(self, painter: QPainter, intervals: list[Interval]) -> None:
        velocity_colours, keyboard_top_px = (
            theme.compute_velocity_colours(theme.get_current_theme()),
            self.keyboard.area.top(),
        )
        active_colours = {
            interval.pitch: velocity_colours[interval.velocity]
            for interval in intervals
            if isinstance(interval, Note)
        }
        for pitch, colour in active_colours.items():
            left, width = self.keyboard.lanes[pitch]
            glow = QLinearGradient(
                QPointF(0, keyboard_top_px - _GLOW_PX), QPointF(0, keyboard_top_px)
            )
            glow.setColorAt(0, theme.apply_opacity(colour, 0))
            glow.setColorAt(1, theme.apply_opacity(colour.lighter(125), 0.9))
            painter.fillRect(QRectF(left, keyboard_top_px - _GLOW_PX, width, _GLOW_PX), glow)
        self.keyboard.paint_active_keys(painter, active_colours)
        if not all(isinstance(interval, Note) for interval in intervals):
            self._paint_pedal(painter, QColor(theme.get_current_theme().good))

    def _paint_pedal(self, painter: QPainter, colour: QColor) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawRoundedRect(self._pedal_rect, 6, 6)
