"""Run stage 2 on half-stride windows of stage 1's outputs, and decode the final events."""

from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from rtamt.arrays import Floats
from rtamt.constants import FRAME_S, KEY_COUNT
from rtamt.engine.metadata import TwoStageMetadata
from rtamt.engine.model import OnnxSession
from rtamt.engine.pipeline import StreamConfig
from rtamt.engine.sliding_window import SlidingWindowBuffer
from rtamt.engine.two_stage.decoders import Stage2Decoder, compute_snr_db
from rtamt.engine.two_stage.note_tracker import NoteTracker
from rtamt.engine.two_stage.outputs import (
    KEY_COUNT_BY_WINDOW,
    LONG_WINDOW_FRAMES,
    ONSET_LAG_COUNT,
    STATE_LAG_FRAMES,
    WINDOW_FRAMES,
    GlobalOutput,
    KeyOutput,
    frame_to_time_s,
)

_STABLE_LAG = 5  # frames after an onset, by which stage 1's outputs have converged
_DYNAMICS_LAGS = np.arange(3, 8)[:, None]
_MAX_PENDING_WINDOWS = 2  # on the executor; further windows are decoded from stage 1's outputs


class _Window(NamedTuple):
    first_frame: int  # of the part that is decoded
    key_outputs: Floats
    level_db: Floats
    global_outputs: Floats
    stage2_outputs: Future[list[np.ndarray]] | list[np.ndarray]  # empty if stage 2 was skipped

    @property
    def is_complete(self) -> bool:
        return isinstance(self.stage2_outputs, list) or self.stage2_outputs.done()


class Stage2Runner:
    def __init__(
        self, session: OnnxSession, metadata: TwoStageMetadata, config: StreamConfig
    ) -> None:
        self._session, self._executor = session, config.executor
        threshold, self._window_frame_count = metadata.onset_threshold, WINDOW_FRAMES
        if config.uses_long_window and metadata.offline_threshold:
            threshold, self._window_frame_count = metadata.offline_threshold, LONG_WINDOW_FRAMES
        # A graph for both window lengths takes the number of keys to evaluate as its last input.
        key_count = np.array([KEY_COUNT_BY_WINDOW[self._window_frame_count]], np.int64)
        self._key_count_inputs = [key_count] if metadata.offline_threshold else []
        note_tracker = NoteTracker(config, 1, metadata.uses_format3_decoding)
        self.decoder = Stage2Decoder(threshold, metadata.snr_gating, config, note_tracker)
        shapes = [
            (KEY_COUNT, ONSET_LAG_COUNT + 1 + len(KeyOutput)),
            (KEY_COUNT,),
            (len(GlobalOutput),),
        ]
        shapes += [tuple(shape[1:]) for shape in session.input_shapes[1:3]]
        self._last_frame = [np.zeros(shape, np.float32) for shape in shapes]
        self._windows = SlidingWindowBuffer(
            self._window_frame_count, self._last_frame, half_stride=metadata.half_stride
        )
        self._pending: deque[_Window] = deque()
        self.delay_frames = self._windows.step + self._windows.look_ahead_frames + 2
        self.decoded_s = 0.0  # every onset before this time has been decoded

    def add_frames(self, *arrays: np.ndarray) -> None:
        """Key outputs, their levels in dB, global outputs, and both embeddings, of stage 1."""
        self._windows.add_frames(*arrays)
        self._last_frame = [array[-1] for array in arrays]

    def repeat_last_frame(self, frame_count: int) -> None:
        self._windows.add_frames(
            *(np.repeat(row[None], frame_count, 0) for row in self._last_frame)
        )

    def process_windows(self, skip_stage2: bool, wait: bool) -> None:
        """Start each complete window, and decode the finished ones or, with `wait`, all."""
        for first_frame, arrays in self._windows.iterate_windows():
            key_outputs, level_db, global_outputs, *embeddings = arrays
            # In format 1, stage 2 reads only the onset lags.
            probabilities = key_outputs[:, :, : self._session.input_shapes[0][2]]
            inputs = (np.ascontiguousarray(probabilities), *embeddings, *self._key_count_inputs)
            outputs: Future[list[np.ndarray]] | list[np.ndarray]
            if skip_stage2 or (len(self._pending) >= _MAX_PENDING_WINDOWS and not wait):
                outputs = []
            elif self._executor:
                outputs = self._executor.submit(self._session, *inputs)
            else:
                outputs = self._session(*inputs)
            self._pending.append(
                _Window(first_frame, key_outputs, level_db, global_outputs, outputs)
            )
            self._decode_pending(wait=False)
        self._decode_pending(wait)

    def _decode_pending(self, wait: bool) -> None:
        while self._pending and (wait or self._pending[0].is_complete):
            self._decode_window(self._pending.popleft())

    def _decode_window(self, window: _Window) -> None:
        first_frame, key_outputs, level_db, global_outputs, outputs = window
        frames = np.arange(self._window_frame_count)[self._windows.output_slice]
        last_frame = self._window_frame_count - 1
        lagged = np.minimum(frames + _DYNAMICS_LAGS, last_frame)
        dynamics = np.stack(
            [key_outputs[lagged, :, KeyOutput.TIMBRE_VELOCITY], level_db[lagged]], axis=3
        ).mean(0)
        keys, pedal = _align_stage1_outputs(
            key_outputs, global_outputs[:, GlobalOutput.PEDAL], frames
        )
        if outputs := outputs.result() if isinstance(outputs, Future) else outputs:
            # Format 1 evaluates every key. `two-stage-2` also estimates the velocity.
            stage2_keys, stage2_pedal, *extra = outputs
            key_index = extra[0] if extra else slice(None)
            keys[:, key_index], pedal = stage2_keys[frames], stage2_pedal[frames]
            if extra[1:]:
                dynamics[:, key_index, 0] = extra[1][frames + 1]
        snr_db = compute_snr_db(global_outputs[np.minimum(frames + _STABLE_LAG, last_frame)])
        end_frame = first_frame + self._windows.step
        self.decoder.note_tracker.stream_time_s = (
            end_frame + self._windows.look_ahead_frames
        ) * FRAME_S
        self.decoder.decode(first_frame, keys, dynamics, pedal, snr_db)
        self.decoded_s = frame_to_time_s(end_frame - 1.5)


def _align_stage1_outputs(
    key_outputs: Floats, pedal: Floats, frames: np.ndarray
) -> tuple[Floats, Floats]:
    """Return stage 1's later outputs about `frames`, in the layout of stage 2's."""
    later = np.minimum(frames + _STABLE_LAG + 1, len(pedal) - 1)
    after, exact, before = key_outputs[later, :, _STABLE_LAG : _STABLE_LAG + 3].transpose(2, 0, 1)
    onset = exact + 0.7 * (after + before)
    later = np.minimum(frames + STATE_LAG_FRAMES, len(pedal) - 1)
    states = [key_outputs[later, :, output] for output in (KeyOutput.DOWN, KeyOutput.SOUNDING)]
    return np.stack([onset, *states], axis=2), pedal[later]
