"""The SNR of a stream: the piano's power over that of everything else, voices included.

The model estimates which fraction of each frame's power is piano, so no silence is needed for
calibration, and the input's gain cancels.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from rtamt.arrays import Floats
from rtamt.audio.units import power_to_db
from rtamt.constants import FRAME_S
from rtamt.engine.pipeline import FramePowers

SNR_WINDOW_S = 2.5
_WINDOW_FRAMES = round(SNR_WINDOW_S / FRAME_S)
_MEAN_FRAMES = 8  # the model's two levels are means over this many
_UPDATE_FRAMES = 16  # an update for a single frame costs almost as much
_SILENT_POWER = 1e-13  # -130 dBFS: under any converter's own noise
_TINY_POWER = 1e-30
_NO_PIANO_DB = -12.0  # of windows with noise alone, the model puts one in a hundred above this
_MIN_PIANO_POWER_RATIO = 4.0  # times the noise's power, over a whole window


class SnrCategory(StrEnum):
    NO_SIGNAL = "no signal"
    UNKNOWN = "no estimate"  # from a model that reports no levels
    NO_PIANO = "no piano"
    POOR = "very noisy"
    FAIR = "noisy"
    GOOD = "good"
    CLEAN = "clean"

    @classmethod
    def from_snr(cls, snr_db: float) -> SnrCategory:
        floors_db = ((24, cls.CLEAN), (12, cls.GOOD), (3, cls.FAIR))
        return next((category for floor_db, category in floors_db if snr_db >= floor_db), cls.POOR)


@dataclass(frozen=True, slots=True)
class SnrReading:
    snr_db: float | None  # None for no signal and for no piano
    noise_db: float | None  # dBFS; None for no signal
    verdict: SnrCategory


class SnrEstimator:
    """Pass `add_powers` to a `Transcriber` as `on_levels`."""

    def __init__(self) -> None:
        self.frame_count = 0
        self._last_power: Floats = np.zeros(_MEAN_FRAMES - 1)
        self._recent_powers: Floats = np.zeros(
            (2, 0)
        )  # the piano's power and the noise's, by frame
        self._total_powers: Floats = np.zeros(2)
        self._has_detected_piano = False
        self._pending: list[FramePowers] = []
        self._pending_frame_count = 0

    def add_powers(self, powers: FramePowers) -> None:
        self._pending.append(powers)
        self.frame_count += len(powers.power)
        self._pending_frame_count += len(powers.power)
        if self._pending_frame_count >= _UPDATE_FRAMES:
            self._update_powers()

    def _update_powers(self) -> None:
        pending, frame_count = self._pending, self._pending_frame_count
        self._pending, self._pending_frame_count = [], 0
        if not frame_count:
            return
        rows = np.concatenate([(p.power, p.piano_power, p.noise_power) for p in pending], axis=1)
        power = np.concatenate([self._last_power, rows[0]])
        self._last_power = power[frame_count:]
        estimates = rows[1:].astype(float) + _TINY_POWER
        # Only the model's fractions are used. The power that they divide is the measured one.
        fractions = estimates / estimates.sum(axis=0)
        parts = fractions * np.convolve(power, np.full(_MEAN_FRAMES, 1 / _MEAN_FRAMES), "valid")
        self._total_powers += parts.sum(axis=1)
        self._recent_powers = np.concatenate([self._recent_powers, parts], axis=1)[
            :, -_WINDOW_FRAMES:
        ]
        if not self._has_detected_piano and self.frame_count >= _WINDOW_FRAMES:
            piano, noise = self._recent_powers.sum(axis=1).tolist()
            self._has_detected_piano = (
                piano > _MIN_PIANO_POWER_RATIO * noise + _SILENT_POWER * _WINDOW_FRAMES
            )

    def get_reading(self) -> SnrReading:
        """Return the reading for the last `SNR_WINDOW_S`."""
        self._update_powers()
        recent = self._recent_powers
        piano, noise = (recent.sum(axis=1) / max(1, recent.shape[1])).tolist()
        return _create_reading(piano, noise, has_detected_piano=False)

    def get_overall_reading(self) -> SnrReading:
        """Return the whole stream's reading. A short passage in long noise counts as piano."""
        self._update_powers()
        piano, noise = (self._total_powers / max(1, self.frame_count)).tolist()
        return _create_reading(piano, noise, self._has_detected_piano)


def _create_reading(piano: float, noise: float, has_detected_piano: bool) -> SnrReading:
    if piano + noise < _SILENT_POWER:
        return SnrReading(None, None, SnrCategory.NO_SIGNAL)
    snr_db = power_to_db(piano) - power_to_db(noise)
    if snr_db < _NO_PIANO_DB and not has_detected_piano:
        return SnrReading(None, power_to_db(piano + noise), SnrCategory.NO_PIANO)
    return SnrReading(snr_db, power_to_db(noise), SnrCategory.from_snr(snr_db))
