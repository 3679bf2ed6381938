"""Run the front end and stage 1 on batches of frames, and follow the piano's tuning."""

import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from rtamt.arrays import Floats, Samples
from rtamt.constants import HOP_SAMPLES
from rtamt.engine.metadata import TwoStageMetadata
from rtamt.engine.model import OnnxSession
from rtamt.engine.pipeline import StreamConfig
from rtamt.engine.two_stage.features import Features, FrontEnd
from rtamt.engine.two_stage.filterbank import BINS_PER_SEMITONE
from rtamt.engine.two_stage.tuning import TuningEstimator

_MAX_BATCH_FRAMES = 32  # larger batches would not fit the CPU's cache
_MAX_PENDING_BATCHES = 6
# The filters move only at fixed frames, so they are independent of the block size. Each update
# waits for all pending batches, so updates are less frequent once the estimate has converged.
_UPDATE_FRAMES, _CONVERGED_UPDATE_FRAMES = 16, 512
# Of silence before the stream, so that an attack in its first frame is an onset. With more, notes
# that were already sounding become onsets too.
_LEAD_IN_FRAMES = 4


class Stage1Batch(NamedTuple):
    features: Features
    filter_cents: int
    key_outputs: Floats
    global_outputs: Floats
    embeddings: Floats
    global_embeddings: Floats


class Stage1Runner:
    def __init__(
        self, session: OnnxSession, metadata: TwoStageMetadata, config: StreamConfig
    ) -> None:
        self._session, self._config = session, config
        channel_count = session.input_shapes[0][2] // BINS_PER_SEMITONE
        self._front_end = FrontEnd(channel_count)
        self._tuning = TuningEstimator()
        self._partial_hop: Samples = np.zeros(0, np.float32)
        self._frame_count = 0
        self._next_update_frame = _UPDATE_FRAMES if metadata.tracks_tuning else sys.maxsize
        self._state = [np.zeros(shape, np.float32) for shape in session.input_shapes[1:]]
        self._pending: deque[Future[Stage1Batch]] = deque()
        if metadata.uses_format3_decoding:
            silence = np.zeros(_LEAD_IN_FRAMES * HOP_SAMPLES, np.float32)
            self._run_network(FrontEnd(channel_count).compute_features(silence), 0)

    @property
    def tuning_hz(self) -> float | None:
        return self._tuning.get_tuning_hz(self._get_filter_cents())

    def process_samples(self, samples: Samples) -> Iterator[Stage1Batch]:
        """Yield the finished batches. With a stage 1 executor, some come from a later call."""
        samples = np.concatenate([self._partial_hop, samples])
        while frame_count := len(samples) // HOP_SAMPLES:
            frame_count = min(
                frame_count, _MAX_BATCH_FRAMES, self._next_update_frame - self._frame_count
            )
            hops, samples = (
                samples[: frame_count * HOP_SAMPLES],
                samples[frame_count * HOP_SAMPLES :],
            )
            filter_cents = self._get_filter_cents()
            features = self._front_end.compute_features(hops, filter_cents)
            if executor := self._config.stage1_executor:
                self._pending.append(executor.submit(self._run_network, features, filter_cents))
                yield from self.pop_pending(_MAX_PENDING_BATCHES)
            else:
                yield self._measure_tuning(self._run_network(features, filter_cents))
            self._frame_count += frame_count
            if self._frame_count == self._next_update_frame:
                yield from self.pop_pending()
                self._tuning.update_filters()
                is_converged = self._tuning.is_converged
                self._next_update_frame += (
                    _CONVERGED_UPDATE_FRAMES if is_converged else _UPDATE_FRAMES
                )
        self._partial_hop = samples

    def pop_pending(self, remaining_count: int = 0) -> Iterator[Stage1Batch]:
        """Wait for the executor's batches, except for the last `remaining_count`."""
        while len(self._pending) > remaining_count:
            yield self._measure_tuning(self._pending.popleft().result())

    def _get_filter_cents(self) -> int:
        return self._tuning.get_filter_cents(self._config.options.tuning_hz)

    def _run_network(self, features: Features, filter_cents: int) -> Stage1Batch:
        outputs = self._session(features.spectra, *self._state)
        self._state = outputs[4:]
        return Stage1Batch(features, filter_cents, *outputs[:4])

    def _measure_tuning(self, batch: Stage1Batch) -> Stage1Batch:
        self._tuning.add_frames(batch.key_outputs, batch.features.fine_spectrum, batch.filter_cents)
        return batch
