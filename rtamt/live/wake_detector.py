"""Detect any departure from a room's stationary noise, at a small fraction of the engine's cost."""

import numpy as np

from rtamt.arrays import Floats, Samples
from rtamt.audio.units import power_to_db
from rtamt.constants import FRAME_S

_WINDOW_S = 0.064
_FALL_FRACTION = 1 / 16  # of the window; a short fall shows an attack in its first frame
_MAX_FREQUENCY_HZ = 5000
_FLOOR_WEIGHT = 0.02  # of each frame in the noise floor's moving average
_MAX_BIN_RATIO = 14.0  # of power to the floor; Gaussian noise exceeds it about once in 20 s
_MEAN_RATIO_RANGE = (0.6, 1.5)
_POWER_EPSILON = np.float32(1e-24)
# Covers the engine's longest onset lag, and the floor's decay from what one trigger adds to it.
_HOLD_PER_TRIGGER_S = 0.2
_INITIAL_HOLD_S, _MAX_HOLD_S = 1.0, 5.0


class WakeDetector:
    """Compares each frame's spectrum with the noise floor, which it tracks for each FFT bin.

    A single bin triggers it for a tone, and the mean of all bins for a rise or fall of the level.
    """

    def __init__(self, sample_rate_hz: int) -> None:
        self._frame_samples = round(FRAME_S * sample_rate_hz)
        window_samples = round(_WINDOW_S * sample_rate_hz)
        window_samples -= window_samples % 256 if window_samples > 256 else 0  # for a fast FFT
        position = np.linspace(0, 1, window_samples)
        phase = np.interp(position, (0, 1 - _FALL_FRACTION, 1), (0, np.pi / 2, np.pi))
        self._taper = np.square(np.sin(phase), dtype=np.float32)
        self._bins = slice(1, _MAX_FREQUENCY_HZ * window_samples // sample_rate_hz)
        self._tail: Samples = np.zeros(window_samples + 1, np.float32)
        self._floor: Floats = np.zeros(window_samples // 2 + 1)[self._bins]  # ratios need float64
        self._frame_count = 0
        self._hold_s = _INITIAL_HOLD_S

    @property
    def is_awake(self) -> bool:
        return self._hold_s > 0

    @property
    def floor_db(self) -> float:
        """The noise floor's level, up to a constant."""
        return power_to_db(float(self._floor.sum()))

    def hold_awake(self) -> None:
        self._hold_s = max(self._hold_s, _HOLD_PER_TRIGGER_S)

    def add_samples(self, samples: Samples) -> float:
        """Add one or more finite samples. Return the dB by which a bin is too high, or 0."""
        if not self._frame_count:  # no step at the start, even with a DC offset
            self._tail[:] = samples[0]
        audio = np.concatenate([self._tail, samples])
        self._tail = audio[len(samples) :]
        slope = audio[1:] - audio[:-1]  # or DC and rumble would leak into the other bins
        frame_count = max(1, round(len(samples) / self._frame_samples))
        starts = (len(samples) * (index + 1) // frame_count for index in range(frame_count))
        return max(self._add_frame(slope[start : start + len(self._taper)]) for start in starts)

    def _add_frame(self, frame: Samples) -> float:
        # NumPy takes its single-precision path only when it has to scale.
        power = np.abs(np.fft.rfft(frame * self._taper, norm="forward")[self._bins])
        power *= power
        power += _POWER_EPSILON
        self._frame_count += 1
        if self._frame_count * _FLOOR_WEIGHT < 1:  # a plain mean initializes the floor
            self._floor += (power - self._floor) / self._frame_count
            return 0
        ratios = power / self._floor
        max_ratio = float(np.maximum.reduce(ratios))
        mean_ratio = float(np.add.reduce(ratios)) / len(ratios)
        self._hold_s = max(0, self._hold_s - FRAME_S)
        if max_ratio > _MAX_BIN_RATIO or mean_ratio > _MEAN_RATIO_RANGE[1]:
            self._hold_s = min(self._hold_s + _HOLD_PER_TRIGGER_S, _MAX_HOLD_S)
            power = np.minimum(power, _MAX_BIN_RATIO * self._floor)
        elif mean_ratio < _MEAN_RATIO_RANGE[0]:  # the floor is too high to show a soft note
            self.hold_awake()
        self._floor += _FLOOR_WEIGHT * (power - self._floor)
        return power_to_db(max_ratio / _MAX_BIN_RATIO) if max_ratio > _MAX_BIN_RATIO else 0
