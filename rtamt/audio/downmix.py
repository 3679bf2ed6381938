"""Downmix any number of channels to mono."""

from math import ceil

import numpy as np

from rtamt.arrays import Floats, Samples

_FRAME_S = 0.1  # whole periods of both 50 and 60 Hz, so that mains hum has a constant power
_HISTORY_FRAMES = 100
_FADE_S = 0.01  # from one block's weights to the next's
# Linear ramps from 0 to 1. White noise has a dynamic range of about 1 dB.
_DYNAMIC_RANGE_RAMP_DB = (1.5, 3.0)
_RELATIVE_VARIATION_RAMP = (1 / 16, 1 / 4)
_HUM_POWER_TOLERANCE = 1.01  # mains frequency drifts, so a frame is not exactly whole periods
_FULL_LEVEL_RATIO = 1 / 16  # of the highest power; a weaker channel lowers the gain less
# Correlations, with hysteresis, so that a spaced stereo pair does not toggle.
_INVERT_CORRELATION, _RESTORE_CORRELATION = -0.5, -0.25
_POWER_EPSILON = 1e-30
# Some programs save integer sample values as floats. The square of this still fits float32.
_MAX_SAMPLE_MAGNITUDE = 2.0**32


def replace_non_finite(samples: Floats) -> Samples:
    """Return float32 samples with NaN, infinity and extreme values set to 0.

    Such values would persist in the state of filters and of the model.
    """
    magnitudes = np.abs(samples)
    if not np.maximum.reduce(magnitudes, axis=None, initial=0) < _MAX_SAMPLE_MAGNITUDE:
        samples = np.where(magnitudes < _MAX_SAMPLE_MAGNITUDE, samples, 0)
    return samples.astype(np.float32, copy=False)


class Downmix:
    """The mean of the channels, without stationary ones and with opposite polarity corrected.

    A plain mean cancels an inverted pair, and adds the hum and hiss of idle inputs. Level cannot
    identify those inputs, so a channel whose power varies is never attenuated, however weak.
    """

    def __init__(self, channel_count: int, sample_rate_hz: int) -> None:
        self._history = _CovarianceHistory(channel_count, round(_FRAME_S * sample_rate_hz))
        self._signs = np.ones(channel_count)
        self._weights: Samples | None = None
        self._fade = np.linspace(1, 0, ceil(_FADE_S * sample_rate_hz), dtype=np.float32)

    def __call__(self, block: Floats) -> Samples:
        """Return the mono [samples] for the next `block` of shape [samples, channels]."""
        # NumPy is slow along a short last axis.
        rows = replace_non_finite(np.ascontiguousarray(block.T))
        if len(rows) == 1 or not len(block):
            return rows.ravel()
        previous_weights = self._weights
        if self._history.add_samples(rows) or self._weights is None:
            self._weights = self._compute_weights()
        mono = np.asarray(self._weights @ rows, np.float32)
        if previous_weights is not None and previous_weights is not self._weights:
            fade = self._fade[: len(mono)]
            mono[: len(fade)] += fade * ((previous_weights - self._weights) @ rows[:, : len(fade)])
        return mono

    def _compute_weights(self) -> Samples:
        peak_power = self._history.peak_power + _POWER_EPSILON
        gains = _compute_gains(peak_power, self._history.get_floor_power() + _POWER_EPSILON)
        self._update_signs(self._history.get_varying_covariance(gains))
        # Weak channels count less in the divisor, so that idle inputs do not change the level.
        levels = np.minimum(1, peak_power / (_FULL_LEVEL_RATIO * (gains**2 * peak_power).max()))
        return np.asarray(self._signs * gains / max(1, gains @ levels), np.float32)

    def _update_signs(self, covariance: Floats) -> None:
        """Align each channel with the stronger channel that it correlates with most."""
        deviation = np.sqrt(np.maximum(covariance.diagonal(), _POWER_EPSILON))
        correlation = covariance / np.outer(deviation, deviation)
        order = np.argsort(-deviation, kind="stable")
        for rank, channel in enumerate(order[1:], 1):
            reference = order[np.abs(correlation[channel, order[:rank]]).argmax()]
            is_inverted = self._signs[channel] != self._signs[reference]
            threshold = _RESTORE_CORRELATION if is_inverted else _INVERT_CORRELATION
            polarity = -1 if correlation[channel, reference] < threshold else 1
            self._signs[channel] = polarity * self._signs[reference]


def _compute_gains(peak_power: Floats, floor_power: Floats) -> Floats:
    """Return 0 for a stationary channel, unless it varies as much as the others, and else 1.

    The exception keeps a piano under loud noise, whose dynamic range is small.
    """
    activity = np.interp(10 * np.log10(peak_power / floor_power), _DYNAMIC_RANGE_RAMP_DB, (0, 1))
    variation = np.maximum(0, peak_power - _HUM_POWER_TOLERANCE * floor_power)
    if not (reference := (activity * variation).max()):
        return np.ones(len(peak_power))
    relative = np.interp(variation / reference, _RELATIVE_VARIATION_RAMP, (0, 1))
    return np.asarray(np.maximum(activity, relative))


class _CovarianceHistory:
    """The channels' covariance in each recent frame, whatever the block size."""

    def __init__(self, channel_count: int, frame_samples: int) -> None:
        self._frame_samples = frame_samples
        self._frames = np.zeros((0, channel_count, channel_count))
        self._pending = np.zeros((channel_count, frame_samples), np.float32)
        self._pending_samples = 0
        self._pending_covariance: Floats = np.zeros((channel_count, channel_count))
        self.peak_power: Floats = np.zeros(channel_count)

    def add_samples(self, rows: Samples) -> bool:
        """Add [channels, samples]. Return whether a frame was completed or a peak has risen."""
        has_changed = False
        while rows.shape[1]:
            start = self._pending_samples
            length = self._frame_samples - start
            part, rows = rows[:, :length], rows[:, length:]
            self._pending_samples += part.shape[1]
            self._pending[:, start : self._pending_samples] = part
            if self._pending_samples == self._frame_samples:
                self._complete_frame()
                has_changed = True
            else:  # an onset must not wait for the end of its frame
                self._pending_covariance += self._compute_covariance(part)
        pending_power = self._pending_covariance.diagonal()
        if any((pending_power > self.peak_power).tolist()):  # quicker than NumPy's `any`
            self.peak_power, has_changed = np.maximum(self.peak_power, pending_power), True
        return has_changed

    def get_floor_power(self) -> Floats:
        return self._get_powers().min(axis=0) if len(self._frames) else self.peak_power

    def get_varying_covariance(self, gains: Floats) -> Floats:
        """Return the covariance in excess of the weakest frame's, which contains any hum."""
        if not len(self._frames):
            return self._pending_covariance
        floor = self._frames[(self._get_powers() @ gains).argmin()]
        excess = (self._frames - floor).sum(axis=0)
        pending_fraction = self._pending_samples / self._frame_samples
        pending_excess = self._pending_covariance - pending_fraction * floor
        # Hum does not average out in a partial frame, so only a clear onset counts there.
        if pending_excess.trace() > floor.trace():
            excess += pending_excess
        # A constant signal has no excess, so a small fraction of the floor decides its polarity.
        return np.asarray(excess + 1e-3 * floor)

    def _complete_frame(self) -> None:
        covariance = self._compute_covariance(self._pending)
        self._frames = np.concatenate([self._frames[1 - _HISTORY_FRAMES :], [covariance]])
        self._pending_samples, self._pending_covariance = 0, np.zeros(covariance.shape)
        self.peak_power = self._get_powers().max(axis=0)

    def _get_powers(self) -> Floats:
        return self._frames.diagonal(axis1=1, axis2=2)

    def _compute_covariance(self, rows: Samples) -> Floats:
        centred = rows - np.add.reduce(rows, axis=1, keepdims=True) / rows.shape[1]
        return np.asarray(np.vecdot(centred[:, None], centred) / self._frame_samples)
