"""Measure the SNR of a whole recording, with the estimator that live streams use."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtamt.arrays import Samples
from rtamt.audio.decoding import open_recording
from rtamt.audio.units import db_to_power, power_to_db
from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.engine.model import ModelSource
from rtamt.engine.offline import transcribe_blocks
from rtamt.engine.snr import SnrEstimator, SnrReading
from rtamt.engine.transcriber import Transcriber
from rtamt.errors import RtamtError
from rtamt.options import Mode

MIN_DURATION_S = 0.25


@dataclass(frozen=True, slots=True)
class SnrMeasurement:
    in_band_snr: SnrReading  # in the model's input band, which determines its accuracy
    # Full band. A piano has negligible power above the model's band, so that power counts as noise.
    snr_db: float | None
    noise_db: float | None
    duration_s: float


def measure_file_snr(
    path: Path, model: ModelSource, on_progress: Callable[[float, float | None], None]
) -> SnrMeasurement:
    """Measure the SNR of an audio or video file.

    Args:
        path: The file.
        model: See `measure_snr`.
        on_progress: Receives the processed and the total duration (None if unknown), in seconds.
    """
    with open_recording(path) as recording:

        def read_blocks() -> Iterator[Samples]:
            sample_count = 0
            for block in recording.blocks:
                yield block
                sample_count += len(block)
                on_progress(sample_count / recording.sample_rate_hz, recording.duration_s)

        return measure_snr(read_blocks(), recording.sample_rate_hz, model)


def measure_snr(
    blocks: Iterable[Samples], sample_rate_hz: int, model: ModelSource = None
) -> SnrMeasurement:
    """Measure the SNR of a stream.

    Args:
        blocks: Consecutive blocks of mono samples, at least `MIN_DURATION_S` in total.
        sample_rate_hz: Their sample rate.
        model: A two-stage model or its path; by default the shipped model.
    """
    estimator, high_band_energy = SnrEstimator(), 0.0

    def accumulate_high_band() -> Iterator[Samples]:
        nonlocal high_band_energy
        for block in blocks:
            if sample_rate_hz > SAMPLE_RATE_HZ and len(block) > 2:
                high_band_energy += (
                    _compute_high_band_power(block, sample_rate_hz) * len(block) / sample_rate_hz
                )
            yield block

    with ThreadPoolExecutor(1) as executor:
        transcriber = Transcriber(
            sample_rate_hz,
            Mode.FASTEST,
            model=model,
            on_levels=estimator.add_powers,
            stage1_executor=executor,
        )
        transcribe_blocks(transcriber, accumulate_high_band())
    if (duration_s := transcriber.stream_time_s) < MIN_DURATION_S:
        raise RtamtError(
            f"The recording lasts {duration_s:.2f} s; an SNR needs at least {MIN_DURATION_S} s."
        )
    if not estimator.frame_count:
        raise RtamtError("Only two-stage models estimate the SNR. Omit --model.")
    in_band_snr = estimator.get_overall_reading()
    if in_band_snr.noise_db is None:
        return SnrMeasurement(in_band_snr, None, None, duration_s)
    noise_db = power_to_db(db_to_power(in_band_snr.noise_db) + high_band_energy / duration_s)
    snr_db = (
        None if in_band_snr.snr_db is None else in_band_snr.snr_db + in_band_snr.noise_db - noise_db
    )
    return SnrMeasurement(in_band_snr, snr_db, noise_db, duration_s)


def _compute_high_band_power(samples: Samples, sample_rate_hz: int) -> float:
    window = np.hanning(len(samples))
    is_high_band = np.fft.rfftfreq(len(samples), 1 / sample_rate_hz) > SAMPLE_RATE_HZ / 2
    energy = 2 * np.sum(np.abs(np.fft.rfft(samples * window)[is_high_band]) ** 2) / len(samples)
    return float(energy / np.sum(window**2))
