"""The streaming front end of the two-stage model.

Frame `i` ends at sample `(i + 1) * HOP_SAMPLES` and depends on no later sample. Levels are relative
to a slowly decaying peak, so the input's gain has no effect. No step uses BLAS, whose rounding
would depend on the number of frames per call.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from rtamt.arrays import Floats, Samples, get_window_view
from rtamt.constants import FRAME_S, HOP_SAMPLES
from rtamt.engine.two_stage.filterbank import (
    BIN_COUNT,
    FINE_WINDOW,
    LONG_WINDOW,
    LOW_LATENCY_WINDOW,
    SEMITONE_COUNT,
    SHORT_WINDOW,
    Spectrum,
    compute_level_db,
    compute_spectrum,
)

CHANNEL_COUNT = 9
BASIC_CHANNEL_COUNT = 6  # the first channels, which are all that the first architecture reads
DC_SAMPLES = 2048
CONTRAST_BIN_COUNT = 37
PEAK_DECAY_DB_PER_S = 3.0
PEAK_DECAY_DB = PEAK_DECAY_DB_PER_S * FRAME_S  # per frame
MIN_PEAK_DB = -110.0
RANGE_DB = 80.0
HISTORY_FRAMES = 6
HISTORY_PADDING_DB = -200.0
_TINY_MAGNITUDE = 1e-37


@dataclass(frozen=True, slots=True)
class Features:
    spectra: Floats  # [frames, SEMITONE_COUNT, BINS_PER_SEMITONE * channels]
    peak_db: Floats  # [frames]: the level, in dBFS, to which `spectra` is relative
    power: Floats  # [frames]: mean square of each frame's newest hop
    fine_spectrum: Spectrum  # [frames, FFT bins]: under `FINE_WINDOW`


class FrontEnd:
    """Converts a stream at `SAMPLE_RATE_HZ` to features."""

    def __init__(self, channel_count: int = CHANNEL_COUNT) -> None:
        self._is_extended = channel_count > BASIC_CHANNEL_COUNT
        self._tail: Samples | None = None
        self._history_db = np.full((3, HISTORY_FRAMES, BIN_COUNT), HISTORY_PADDING_DB, np.float32)
        self._peak_db = MIN_PEAK_DB
        self._previous_spectra = {
            window: np.zeros((2, window.fft_size // 2 + 1), np.complex64)
            for window in (FINE_WINDOW, LOW_LATENCY_WINDOW)
        }

    def compute_features(self, samples: Samples, tuning_cents: int = 0) -> Features:
        """`samples` is a whole number of hops. The filters are centred `tuning_cents` sharp."""
        frames = self._split_frames(samples)
        spectra = {
            window: compute_spectrum(frames, window)
            for window in (FINE_WINDOW, LOW_LATENCY_WINDOW, SHORT_WINDOW)
        }
        new_db = np.array(
            [compute_level_db(spectra[window], window, tuning_cents) for window in spectra]
        )
        peak_db = self._track_peak(new_db.max(axis=(0, 2)))
        level_db = np.concatenate([self._history_db, new_db], axis=1)
        self._history_db = level_db[:, -HISTORY_FRAMES:]

        def normalize(absolute_db: Floats) -> Floats:
            relative_db: Floats = np.maximum(absolute_db - peak_db[:, None], -RANGE_DB)
            return relative_db

        def get_delayed(window_index: int, delay_frames: int) -> Floats:
            return normalize(level_db[window_index, HISTORY_FRAMES - delay_frames : -delay_frames])

        fine, early, short = normalize(new_db)
        channels = [
            (fine + RANGE_DB / 2) / 20,
            (fine - _compute_local_mean(fine)) / 8,
            (early - _compute_local_mean(early)) / 8,
            (fine - get_delayed(0, HISTORY_FRAMES)) / 10,
            (early - get_delayed(1, 2)) / 8,
            (short - get_delayed(2, 1)) / 8,
        ]
        if self._is_extended:
            long_spectrum = compute_spectrum(frames, LONG_WINDOW)
            long = normalize(compute_level_db(long_spectrum, LONG_WINDOW, tuning_cents))
            channels.append((long - _compute_local_mean(long)) / 8)
            for window, level, bias_db in ((FINE_WINDOW, fine, 6), (LOW_LATENCY_WINDOW, early, 3)):
                history = np.concatenate([self._previous_spectra[window], spectra[window]])
                self._previous_spectra[window] = history[-2:]
                # A stationary sinusoid keeps its magnitude and its phase advance per frame.
                predicted = history[1:-1] * _compute_phasors(history[1:-1] * history[:-2].conj())
                error_db = compute_level_db(spectra[window] - predicted, window, tuning_cents)
                channels.append((normalize(error_db) - level + bias_db) / 8)
        stacked = np.array(channels).transpose(1, 2, 0).reshape(len(frames), SEMITONE_COUNT, -1)
        return Features(stacked, peak_db, compute_hop_power(samples), spectra[FINE_WINDOW])

    def _split_frames(self, samples: Samples) -> Floats:
        frame_length = (LONG_WINDOW if self._is_extended else FINE_WINDOW).length
        if self._tail is None:
            self._tail = np.full(frame_length - HOP_SAMPLES, samples[:HOP_SAMPLES].mean())
        audio = np.concatenate([self._tail, samples])
        self._tail = audio[len(samples) :]
        frames = get_window_view(audio, frame_length, HOP_SAMPLES)
        # A DC offset would leak into the bass.
        return np.asarray(frames - _compute_row_means(frames[:, -DC_SAMPLES:]))

    def _track_peak(self, max_level_db: Floats) -> Floats:
        def update_peak(peak_db: float, level_db: float) -> float:
            return max(level_db, peak_db - PEAK_DECAY_DB, MIN_PEAK_DB)

        peaks_db = list(accumulate(max_level_db.tolist(), update_peak, initial=self._peak_db))
        self._peak_db = peaks_db[-1]
        return np.array(peaks_db[1:], np.float32)


def compute_hop_power(samples: Samples) -> Floats:
    """Return the mean square of each hop, without its DC offset."""
    hops = samples.reshape(-1, HOP_SAMPLES)
    return _compute_row_means(np.square(hops - _compute_row_means(hops))).ravel()


def _compute_phasors(spectrum: Spectrum) -> Spectrum:
    """Return `np.sign(spectrum)`, which is not vectorised for complex numbers."""
    return np.asarray(spectrum * (1 / (np.abs(spectrum) + _TINY_MAGNITUDE)))


def _compute_row_means(rows: Floats) -> Floats:
    """For one frame, `mean` spends longer in its Python wrapper than on the sum."""
    return np.asarray(np.add.reduce(rows, axis=1, keepdims=True) / rows.shape[1])


def _compute_local_mean(level_db: Floats) -> Floats:
    half = CONTRAST_BIN_COUNT // 2
    padded = level_db.take(np.arange(-half - 1, BIN_COUNT + half), axis=1, mode="clip")
    total = padded.cumsum(axis=1)
    difference = total[:, CONTRAST_BIN_COUNT:] - total[:, :-CONTRAST_BIN_COUNT]
    return np.asarray(difference / CONTRAST_BIN_COUNT)
