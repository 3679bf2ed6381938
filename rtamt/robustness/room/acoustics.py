"""Measure the spectrum, background music and reverberation of a room."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import spectrogram, welch

from rtamt.arrays import Floats, Samples
from rtamt.audio.units import power_to_db

_OCTAVE_CENTRES_HZ = (63, 125, 250, 500, 1000, 2000, 4000, 8000)
_TINY_POWER = 1e-30
_HOPS_PER_FRAME = 4

_TONE_FRAME_S = 0.128
_TONE_BAND_HZ = (100, 2000)
_TONE_NEIGHBOURHOOD_BINS = 15
_MIN_MUSIC_CORRELATION = 0.12  # the 97th percentile of recorded noises
_MIN_COVARIANCE = 1e-6  # above the rounding errors of digital silence

_RANGE_FRAME_S = 0.032
_RANGE_BAND_HZ = (100, 4000)

_DECAY_FRAME_S = 0.05
_DECAY_BAND_HZ = (350, 2000)
_DECAY_RANGE_DB = (5, 30)  # below the peak
_MIN_DECAY_DB = 15
_NOISE_MARGIN_DB = 6


def compute_spectrogram(
    samples: Samples, sample_rate_hz: int, frame_s: float, band_hz: tuple[float, float]
) -> tuple[Floats, Floats, Floats]:
    """Return the frequencies in Hz within `band_hz`, the times in s, and power, [bins, frames]."""
    frame_length = round(frame_s * sample_rate_hz)
    frequencies_hz, times_s, power = spectrogram(
        samples,
        sample_rate_hz,
        "hann",
        frame_length,
        frame_length - frame_length // _HOPS_PER_FRAME,
    )
    band = _select_band(frequencies_hz, *band_hz)
    return frequencies_hz[band], times_s, power[band]


def compute_octave_levels_db(samples: Samples, sample_rate_hz: int) -> dict[int, float]:
    """Return the level in dBFS of each octave band up to the Nyquist frequency, by its centre."""
    frequencies_hz, density = welch(samples, sample_rate_hz, nperseg=sample_rate_hz // 4)
    power = density * frequencies_hz[1]
    return {
        centre_hz: power_to_db(
            float(power[_select_band(frequencies_hz, centre_hz / 2**0.5, centre_hz * 2**0.5)].sum())
        )
        for centre_hz in _OCTAVE_CENTRES_HZ
        if centre_hz <= sample_rate_hz / 2
    }


def detect_music(samples: Samples, sample_rate_hz: int) -> bool:
    """Return whether the spectrum's fine structure correlates with that of one frame later.

    Held tones that come and go do, also in a dense mix. The partials of speech glide, and constant
    tones such as hum are subtracted.
    """
    _, _, power = compute_spectrogram(samples, sample_rate_hz, _TONE_FRAME_S, _TONE_BAND_HZ)
    log_power = np.log(power.astype(float) + _TINY_POWER)
    structure = log_power - uniform_filter1d(log_power, _TONE_NEIGHBOURHOOD_BINS, axis=0)
    structure -= structure.mean(axis=1, keepdims=True)
    covariance = np.mean(structure[:, _HOPS_PER_FRAME:] * structure[:, :-_HOPS_PER_FRAME])
    return bool(covariance > _MIN_MUSIC_CORRELATION * structure.var() + _MIN_COVARIANCE)


def compute_spectral_range_db(samples: Samples, sample_rate_hz: int) -> float:
    """Return how far each frequency's peaks lie above its median level, on average.

    Noise suppression raises it, by muting held and soft notes.
    """
    _, _, power = compute_spectrogram(samples, sample_rate_hz, _RANGE_FRAME_S, _RANGE_BAND_HZ)
    median_db, peak_db = np.percentile(10 * np.log10(power + _TINY_POWER), (50, 95), axis=1)
    return float(np.mean(peak_db - median_db))


def measure_reverberation_s(
    samples: Samples, sample_rate_hz: int, onsets_s: Sequence[float]
) -> float | None:
    """Return the median time in which short notes at `onsets_s` would decay by 60 dB.

    It includes the piano's own damping. None if no note decays far enough above the noise.
    """
    _, times_s, power = compute_spectrogram(samples, sample_rate_hz, _DECAY_FRAME_S, _DECAY_BAND_HZ)
    level_db = 10 * np.log10(power.sum(axis=0) + _TINY_POWER)
    noise_db = np.percentile(level_db, 10) + _NOISE_MARGIN_DB
    decay_times_s = []
    for start, end in pairwise(np.searchsorted(times_s, [*onsets_s, np.inf])):
        if start == end:
            continue
        start += level_db[start:end].argmax()
        drop_db = level_db[start] - level_db[start:end]
        final_drop_db = min(_DECAY_RANGE_DB[1], level_db[start] - noise_db)
        if final_drop_db >= _MIN_DECAY_DB and drop_db.max() >= final_drop_db:
            first, last = (np.argmax(drop_db >= db) for db in (_DECAY_RANGE_DB[0], final_drop_db))
            duration_s = times_s[start + last] - times_s[start + first]
            decay_times_s.append(duration_s * 60 / (final_drop_db - _DECAY_RANGE_DB[0]))
    return float(np.median(decay_times_s)) if decay_times_s else None


def _select_band(frequencies_hz: Floats, low_hz: float, high_hz: float) -> slice:
    return slice(*np.searchsorted(frequencies_hz, (low_hz, high_hz)))
