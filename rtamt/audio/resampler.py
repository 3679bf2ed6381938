"""A streaming resampler with a delay of 1 ms; soxr's delay is 10 to 40 ms."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import ceil, gcd

import numpy as np

from rtamt.arrays import Floats, Samples, get_window_view
from rtamt.constants import RESAMPLER_HALF_SAMPLES

_PASSBAND = 0.95
_KAISER_BETA = 7.0
_MAX_PHASE_COUNT = 1024
# Multiplications per slice. Much larger temporary arrays cause page faults and are 8 times slower.
_SLICE_TAPS = 200_000


class Resampler:
    """A polyphase resampler. Its output is time-aligned and independent of the block size."""

    def __init__(self, from_hz: int, to_hz: int) -> None:
        divisor = gcd(from_hz, to_hz)
        self._down, self._up = from_hz // divisor, to_hz // divisor
        self._kernels = _create_kernels(self._down, self._up)
        self._half_taps = self._kernels.shape[1] // 2
        self._buffer: Samples | None = None
        self._first_centre = 0  # the input sample on which the buffer's first window is centred
        self._output_count = 0
        self.delay_s = 0.0 if from_hz == to_hz else self._half_taps / from_hz

    def push(self, samples: Samples) -> Samples:
        """Add mono `samples` at `from_hz`, and return the newly available samples at `to_hz`."""
        if self._down == self._up or not len(samples):
            return samples
        if self._buffer is None:  # no step at the start, even with a DC offset
            self._buffer = np.full(self._half_taps - 1, samples[0])
        self._buffer = np.concatenate([self._buffer, samples])
        centres_end = self._first_centre + len(self._buffer) - 2 * self._half_taps + 1
        end = -(-centres_end * self._up // self._down)
        if end <= self._output_count:
            return samples[:0]
        if self._up == 1:  # all windows share one kernel
            windows = get_window_view(self._buffer, 2 * self._half_taps, self._down)
            resampled: Samples = np.einsum("ij,j->i", windows, self._kernels[0])
        else:
            resampled = self._apply_kernels(get_window_view(self._buffer, 2 * self._half_taps), end)
        self._output_count = end
        consumed_count = end * self._down // self._up - self._first_centre
        self._buffer = self._buffer[consumed_count:]
        self._first_centre += consumed_count
        return resampled

    def _apply_kernels(self, windows: Samples, end: int) -> Samples:
        """Return the output samples from `_output_count` to `end`."""
        resampled = np.empty(end - self._output_count, np.float32)
        slice_samples = _SLICE_TAPS // windows.shape[1]
        for start in range(0, len(resampled), slice_samples):
            part, first = resampled[start : start + slice_samples], self._output_count + start
            centre, phase = np.divmod(np.arange(first, first + len(part)) * self._down, self._up)
            kernels = self._kernels.take(phase * len(self._kernels) // self._up, axis=0)
            part[:] = np.einsum("ij,ij->i", windows[centre - self._first_centre], kernels)
        return resampled


def resample(samples: Samples, from_hz: int, to_hz: int) -> Samples:
    """Resample a whole mono recording to `ceil(len(samples) * to_hz / from_hz)` samples."""
    if from_hz == to_hz:
        return samples
    return np.concatenate(list(resample_blocks([samples], from_hz, to_hz)))


def resample_blocks(blocks: Iterable[Samples], from_hz: int, to_hz: int) -> Iterator[Samples]:
    """Resample a stream, up to its last sample."""
    resampler = Resampler(from_hz, to_hz)
    input_count = output_count = 0
    for block in blocks:
        resampled = resampler.push(block)
        input_count += len(block)
        output_count += len(resampled)
        yield resampled
    tail = resampler.push(np.zeros(from_hz // 10, np.float32))
    yield tail[: -(-input_count * to_hz // from_hz) - output_count]


@lru_cache(maxsize=8)
def _create_kernels(down: int, up: int) -> Floats:
    """Return [phases, taps]: a Kaiser-windowed sinc for each fractional position."""
    stretch = max(1, down / up)
    half_taps, phase_count = ceil(RESAMPLER_HALF_SAMPLES * stretch), min(up, _MAX_PHASE_COUNT)
    distance = (
        np.arange(1 - half_taps, half_taps + 1) - np.arange(phase_count)[:, None] / phase_count
    )
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (distance / half_taps) ** 2))
    kernels = np.sinc(distance * _PASSBAND / stretch) * window
    return np.asarray(kernels / kernels.sum(axis=1, keepdims=True), np.float32)
