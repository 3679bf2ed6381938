"""Decide when the engine runs. A frame costs far less in a batch, and nothing if it is skipped."""

from math import inf

import numpy as np

from rtamt.arrays import Samples
from rtamt.constants import FRAME_S, HOP_SAMPLES
from rtamt.engine.snr import SNR_WINDOW_S
from rtamt.engine.transcriber import Transcriber
from rtamt.engine.two_stage.features import PEAK_DECAY_DB_PER_S
from rtamt.live.wake_detector import WakeDetector
from rtamt.notes.events import Event
from rtamt.options import Mode

# Stage 2's windows end at multiples of both counts, so these batches do not delay it.
_STAGE2_BATCH_FRAMES, _IDLE_BATCH_FRAMES = 4, 8
_STEADY_DETECTION_S = 0.115  # from an onset until `steady` has computed nearly every note
_LOOKBACK_FRAMES = 6  # before a trigger, never skipped
_MIN_SKIP_FRAMES = 4
_SETTLING_AFTER_NOTE_S = 20.0
_MAX_FLOOR_DRIFT_DB = 3.0  # beyond this, the engine must measure the noise again


class Batcher:
    """Buffers a `Transcriber`'s input for as long as no note becomes late.

    In a pause, the engine runs on large batches. Once it has settled on the room's noise, that
    noise is skipped. Any other sound passes at once, with the frames before it.
    """

    def __init__(self, transcriber: Transcriber, is_enabled: bool) -> None:
        """Unless `is_enabled`, each block passes at once, as a windowed model's delay requires."""
        self.transcriber = transcriber
        self.min_batch_frames = 1
        self._frame_samples = FRAME_S * transcriber.sample_rate_hz
        self._mode_batch_frames = _compute_batch_frames(transcriber) if is_enabled else 1
        self._detector = WakeDetector(transcriber.sample_rate_hz) if is_enabled else None
        self._blocks: list[Samples] = []
        self._buffered_count = self._processed_count = self._skipped_frame_count = 0
        self._settling_s = 0.0  # of audio that the engine needs before any is skipped
        self._settled_floor_db = inf

    @property
    def stream_time_s(self) -> float:
        """The end of the buffered audio."""
        transcriber = self.transcriber
        return transcriber.stream_time_s + self._buffered_count / transcriber.sample_rate_hz

    @property
    def batch_frames(self) -> int:
        """The frames in a batch, outside pauses."""
        return max(self._mode_batch_frames, self.min_batch_frames)

    def get_batch_wait_s(self) -> float:
        """Return the seconds of audio that are missing from the next multiple of `batch_frames`."""
        position = self._get_frame_position(self._processed_count + self._buffered_count)
        return (self.batch_frames - position % self.batch_frames) * FRAME_S

    def push(self, samples: Samples) -> list[Event] | None:
        """Return the result of `Transcriber.run_stage1`, or None if it is deferred."""
        self._blocks.append(samples)
        self._buffered_count += len(samples)
        batch_frames = self.batch_frames
        if self._detector and self._detect_pause(self._detector, samples):
            if self._settling_s <= 0:
                self._skip_noise(self._detector)
                return None
            batch_frames = max(batch_frames, _IDLE_BATCH_FRAMES)
        start = self._get_frame_position(self._processed_count)
        end = self._get_frame_position(self._processed_count + self._buffered_count)
        is_due = not self._detector or start // batch_frames < end // batch_frames
        return self.drain() if is_due else None

    def drain(self) -> list[Event]:
        """Run stage 1 on the buffered audio."""
        samples = self._pop_samples()
        self._processed_count += len(samples)
        self._settling_s -= len(samples) / self.transcriber.sample_rate_hz
        return self.transcriber.run_stage1(samples)

    def skip(self, samples: Samples) -> None:
        """Skip the buffered audio and `samples`, up to a whole number of frames."""
        self._blocks.append(samples)
        self._buffered_count += len(samples)
        self._skip_frames(int(self._buffered_count / self._frame_samples))

    def _detect_pause(self, detector: WakeDetector, samples: Samples) -> bool:
        if self.transcriber.is_sounding:
            self._settling_s = _SETTLING_AFTER_NOTE_S
            detector.hold_awake()
        elif excess_db := detector.add_samples(samples):
            # The features' decaying peak must reach the noise before audio is skipped.
            self._settling_s = max(self._settling_s, excess_db / PEAK_DECAY_DB_PER_S)
        return not detector.is_awake

    def _skip_noise(self, detector: WakeDetector) -> None:
        frame_count = int(self._buffered_count / self._frame_samples) - _LOOKBACK_FRAMES
        if frame_count < _MIN_SKIP_FRAMES:
            return
        if abs((floor_db := detector.floor_db) - self._settled_floor_db) > _MAX_FLOOR_DRIFT_DB:
            self._settled_floor_db, self._settling_s = floor_db, SNR_WINDOW_S
        else:
            self._skip_frames(frame_count)

    def _skip_frames(self, frame_count: int) -> None:
        # Whole frames on average, so that the engine's frames stay aligned with the capture's.
        start = int(self._skipped_frame_count * self._frame_samples)
        self._skipped_frame_count += frame_count
        sample_count = int(self._skipped_frame_count * self._frame_samples) - start
        samples = self._pop_samples()
        self.transcriber.skip(samples[:sample_count])
        self._blocks = [samples[sample_count:]]
        self._buffered_count = len(self._blocks[0])

    def _pop_samples(self) -> Samples:
        blocks, self._blocks, self._buffered_count = self._blocks, [], 0
        if len(blocks) == 1:
            return blocks[0]
        return np.concatenate(blocks) if blocks else np.zeros(0, np.float32)

    def _get_frame_position(self, sample_count: int) -> float:
        """Return the frames, with a fraction, that the resampler outputs for `sample_count`."""
        transcriber = self.transcriber
        duration_s = sample_count / transcriber.sample_rate_hz - transcriber.input_delay_s
        return duration_s / FRAME_S + 0.999 / HOP_SAMPLES  # it rounds its sample count up


def _compute_batch_frames(transcriber: Transcriber) -> int:
    """Return the largest batch that the mode's constant delay hides."""
    if transcriber.mode is Mode.FASTEST:
        return 1
    if transcriber.mode is Mode.STEADY:
        slack_frames = int((transcriber.delay_s - _STEADY_DETECTION_S) / FRAME_S)
        return min(max(1, 1 + slack_frames), _STAGE2_BATCH_FRAMES)
    return _STAGE2_BATCH_FRAMES
