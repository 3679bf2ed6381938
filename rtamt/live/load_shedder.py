"""Reduce the engine's work on a computer that is too slow for it, and restore it afterwards."""

import logging
from dataclasses import dataclass

from rtamt.constants import FRAME_S

_logger = logging.getLogger(__name__)

_WINDOW_S = 0.5  # of audio, over which the load is measured
# Seconds of processing per second of audio. One level changes the load by less than their ratio.
_HIGH_LOAD, _LOW_LOAD = 0.8, 0.4
_HIGH_WINDOW_COUNT = 3  # in a row, so that a single stall changes nothing
_LOW_WINDOW_COUNT = 20


@dataclass(frozen=True, slots=True)
class SheddingLevel:
    batch_frames: int
    skips_stage2: bool = False
    skips_late_audio: bool = False

    def format_warning(self) -> str | None:
        if self.batch_frames == 1:
            return None
        effect = f"notes may be up to {1000 * (self.batch_frames - 1) * FRAME_S:.0f} ms later"
        if self.skips_stage2:
            effect += " and are less accurate"
        if self.skips_late_audio:
            effect = "parts of the audio may not be transcribed"
        return f"The computer cannot keep up, so {effect}. Close busy programs."


_LEVELS = (
    SheddingLevel(1),
    SheddingLevel(2),
    SheddingLevel(4),
    SheddingLevel(8, skips_stage2=True),
    SheddingLevel(8, skips_stage2=True, skips_late_audio=True),
)


class LoadShedder:
    """Moves by one level at a time. The load is elapsed time, so it includes waits for a core."""

    def __init__(self) -> None:
        self._level_index = 0
        self._busy_s = self._audio_s = 0.0
        self._high_count = self._low_count = 0

    @property
    def level(self) -> SheddingLevel:
        return _LEVELS[self._level_index]

    def add_measurement(self, busy_s: float, audio_s: float) -> None:
        """Record that processing `audio_s` seconds of audio took `busy_s` seconds."""
        self._busy_s += busy_s
        self._audio_s += audio_s
        if self._audio_s < _WINDOW_S:
            return
        load, self._busy_s, self._audio_s = self._busy_s / self._audio_s, 0, 0
        self._high_count = self._high_count + 1 if load > _HIGH_LOAD else 0
        self._low_count = self._low_count + 1 if load < _LOW_LOAD else 0
        if self._high_count >= _HIGH_WINDOW_COUNT and self._level_index < len(_LEVELS) - 1:
            self._change_level(1, load)
        elif self._low_count >= _LOW_WINDOW_COUNT and self._level_index:
            self._change_level(-1, load)

    def _change_level(self, step: int, load: float) -> None:
        self._level_index += step
        # If the load stays high, the next window moves on at once.
        self._high_count, self._low_count = min(self._high_count, _HIGH_WINDOW_COUNT - 1), 0
        _logger.info("The load is %.2f: changed to %s", load, self.level)
