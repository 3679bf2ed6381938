"""The streaming engine, which transcribes both files and live input."""

from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from math import ceil, inf

import numpy as np
from numpy.typing import ArrayLike

from rtamt.arrays import Samples
from rtamt.audio.downmix import replace_non_finite
from rtamt.audio.resampler import Resampler
from rtamt.constants import MAX_SAMPLE_RATE_HZ, MIN_SAMPLE_RATE_HZ, SAMPLE_RATE_HZ
from rtamt.engine.model import ModelSource, load_model
from rtamt.engine.pipeline import FramePowers, StreamConfig
from rtamt.engine.reconciler import Reconciler
from rtamt.engine.registry import create_pipeline
from rtamt.errors import RtamtError
from rtamt.notes.events import Event
from rtamt.notes.take import Revision, create_interval_from_event
from rtamt.options import STEADY_DELAY_S, Mode, Options

_DELIVERY_MARGIN_S = 0.05  # added to a model's delay, for capture and computation
_MAX_BLOCK_S = 1.0
_END_MARGIN_S = 0.005
_FADE_S = 0.01


class Transcriber:
    """Converts a mono stream to the events that `mode` sends to a MIDI port.

    Args:
        sample_rate: Of the stream, in Hz.
        mode: A model without this mode runs in `refined`; `self.mode` is the mode that runs.
        model: By default the shipped one.
        options: Assign `self.options` to change them mid-stream.
        delay_s: The constant delay of `steady`.
        start_s: The time of the first sample.
        on_revision: Receives stage 1's provisional notes, then stage 2's corrections, in any mode.
        on_levels: Receives the piano's and the noise's power in each frame.
        executor: Runs stage 2 in `fastest` and `steady`, so that stage 1 never waits for it.
        stage1_executor: One thread that runs stage 1's network beside the caller, for recordings.
            The events are the same, but some are returned by a later call.
    """

    def __init__(
        self,
        sample_rate: float,
        mode: Mode | str = Mode.FASTEST,
        *,
        model: ModelSource = None,
        options: Options | None = None,
        delay_s: float = STEADY_DELAY_S,
        start_s: float = 0.0,
        on_revision: Callable[[Revision], None] | None = None,
        on_levels: Callable[[FramePowers], None] | None = None,
        executor: Executor | None = None,
        stage1_executor: Executor | None = None,
    ) -> None:
        check_sample_rate(sample_rate)
        if not 0 <= delay_s < inf:
            raise RtamtError(f"Invalid delay_s {delay_s}: expected 0 or more seconds.")
        loaded_model = load_model(model)
        self.sample_rate_hz = round(sample_rate)
        self.mode = loaded_model.metadata.resolve_mode(mode)
        self._config = StreamConfig(
            options or Options(),
            stage1_delay_s=delay_s if self.mode is Mode.STEADY else 0,
            stage2_enabled=self.mode.uses_stage2 or on_revision is not None,
            on_levels=on_levels,
            uses_long_window=self.mode is not Mode.REFINED,
            executor=None if self.mode.uses_stage2 else executor,
            stage1_executor=stage1_executor,
            decodes_stage1=not self.mode.uses_stage2 or on_revision is not None,
        )
        if self.options.tuning_hz and Mode.FASTEST not in loaded_model.metadata.modes:
            raise RtamtError(
                f"A {loaded_model.metadata.architecture} model cannot be tuned to "
                f"{self.options.tuning_hz:g} Hz. Use the shipped model, or the automatic tuning."
            )
        if self.options.gate_db is not None and Mode.FASTEST not in loaded_model.metadata.modes:
            raise RtamtError(
                f"A {loaded_model.metadata.architecture} model measures no note levels. "
                "Use the shipped model, or turn the level gate off."
            )
        self._pipeline = create_pipeline(loaded_model, self._config)
        self._resampler = Resampler(self.sample_rate_hz, SAMPLE_RATE_HZ)
        self._reconciler = Reconciler(on_revision) if on_revision else None
        stage2_delay_s = round(self._pipeline.delay_s + _DELIVERY_MARGIN_S, 2)
        self.delay_s = stage2_delay_s if self.mode.uses_stage2 else self._config.stage1_delay_s
        self._start_s, self._end_s = start_s, inf
        # Streams that follow one another in a take get ids of their own.
        self._first_id = ceil(start_s * 100_000)
        self._sample_count = 0  # without the skipped ones
        # The pipeline's time at each splice, and the samples skipped before each part between them.
        self._splice_times_s: list[float] = []
        self._skipped_counts = [0]
        self._fade_out: Samples | None = None  # the start of the audio that is being skipped
        self._open_ids: set[tuple[int, int]] = set()  # (stage, id) of notes and pedal presses
        self._last_sample = np.float32(0)
        self._pending_events: list[tuple[float, int, Event]] = []
        self._sequence_numbers = count()
        self._discarded_ids: set[int] = set()

    @property
    def options(self) -> Options:
        return self._config.options

    @options.setter
    def options(self, options: Options) -> None:
        self._config.options = options

    @property
    def tuning_hz(self) -> float | None:
        """The measured frequency of A4, or `None` until a few notes agree on it."""
        return self._pipeline.tuning_hz

    @property
    def stream_time_s(self) -> float:
        return self._start_s + (self._sample_count + self._skipped_counts[-1]) / self.sample_rate_hz

    @property
    def input_delay_s(self) -> float:
        """How far the input must extend beyond a frame's end to complete it."""
        return self._resampler.delay_s

    @property
    def is_sounding(self) -> bool:
        """Whether either stage has a note or a pedal press that it has not ended."""
        return bool(self._open_ids)

    def push(self, samples: ArrayLike) -> list[Event]:
        """Process any number of mono samples, with full scale at 1. Return the events now due."""
        mono, block_length = to_mono_samples(samples), round(self.sample_rate_hz * _MAX_BLOCK_S)
        for start in range(0, len(mono), block_length):
            self._enqueue_events(
                self.run_stage1(mono[start : start + block_length]) + self.run_stage2()
            )
        return self._pop_due_events(self.stream_time_s)

    def flush(self) -> list[Event]:
        """End the stream. Return the remaining events, which end every note."""
        if self._end_s == inf:
            self._enqueue_events(self._handle_stage1_events(self._pipeline.wait_for_stage1()))
            self._end_s = self.stream_time_s
            self._config.on_levels = None  # the padding has none
            padding = np.zeros(ceil(self._pipeline.padding_s * self.sample_rate_hz), np.float32)
            fade = np.linspace(self._last_sample, 0, round(_FADE_S * self.sample_rate_hz))
            padding[: len(fade)] = fade
            self._enqueue_events(
                self._handle_stage1_events(self._pipeline.run_stage1(self._resampler.push(padding)))
            )
            self._enqueue_events(self.run_stage2())
            stage1_events, stage2_events = self._pipeline.finish()
            self._enqueue_events(
                self._handle_stage1_events(stage1_events)
                + self._handle_stage2_events(stage2_events, inf)
            )
        return [
            replace(e, emitted_s=min(e.emitted_s, self._end_s)) for e in self._pop_due_events(inf)
        ]

    def run_stage1(self, samples: Samples) -> list[Event]:
        """The first half of `push`, for live use: run stage 1 alone.

        Events are returned as soon as they are detected. The caller delays each until `emitted_s`.
        """
        if self._end_s != inf:
            raise RtamtError("This stream was flushed. Create a new Transcriber for the next one.")
        if not len(samples):
            return []
        samples = replace_non_finite(samples)
        if self._fade_out is not None:
            samples, self._fade_out = _crossfade(self._fade_out, samples), None
        self._sample_count += len(samples)
        self._last_sample = samples[-1]
        return self._handle_stage1_events(self._pipeline.run_stage1(self._resampler.push(samples)))

    def skip(self, samples: Samples) -> None:
        """Advance the time by `samples` without transcribing them, for live use.

        The model receives the audio before and after them, joined by a crossfade.
        """
        if self._fade_out is None:
            self._fade_out = replace_non_finite(samples[: round(_FADE_S * self.sample_rate_hz)])
            self._splice_times_s.append(self._sample_count / self.sample_rate_hz)
            self._skipped_counts.append(self._skipped_counts[-1])
        self._skipped_counts[-1] += len(samples)

    def run_stage2(self, skip_stage2: bool = False) -> list[Event]:
        """The second half: run stage 2 on all complete windows and return its events.

        If `skip_stage2` is true, decode stage 1's outputs instead.
        """
        events = self._pipeline.run_stage2(skip_stage2)
        return self._handle_stage2_events(events, self._to_stream_time(self._pipeline.finalized_s))

    def _handle_stage1_events(self, events: list[Event]) -> list[Event]:
        self._track_open_ids(1, events)
        events = self._apply_time_offset(events)
        if self._reconciler:
            for event in events:
                self._reconciler.add_stage1_event(event)
        return [] if self.mode.uses_stage2 else events

    def _handle_stage2_events(self, events: list[Event], finalized_s: float) -> list[Event]:
        self._track_open_ids(2, events)
        events = self._apply_time_offset(events)
        if self._reconciler:
            for event in events:
                self._reconciler.add_stage2_event(event)
            self._reconciler.retract_before(finalized_s)
        return events if self.mode.uses_stage2 else []

    def _track_open_ids(self, stage: int, events: list[Event]) -> None:
        for event in events:
            self._open_ids ^= {(stage, event.id)}  # each id has one start and one end

    def _to_stream_time(self, pipeline_time_s: float) -> float:
        skipped_count = self._skipped_counts[bisect_left(self._splice_times_s, pipeline_time_s)]
        return self._start_s + pipeline_time_s + skipped_count / self.sample_rate_hz

    def _apply_time_offset(self, events: list[Event]) -> list[Event]:
        """Shift `events` by `start_s`, apply the mode's delay, and drop those after the end."""
        shifted = []
        for event in events:
            time_s = min(self._to_stream_time(event.time_s), self._end_s)
            if time_s > self._end_s - _END_MARGIN_S and create_interval_from_event(event):
                self._discarded_ids.add(event.id)  # it lies in the padding
            if event.id not in self._discarded_ids:
                detected_s = self._to_stream_time(event.emitted_s) + self._resampler.delay_s
                emitted_s = max(detected_s, time_s + self.delay_s)
                event_id = self._first_id + event.id
                shifted.append(replace(event, time_s=time_s, emitted_s=emitted_s, id=event_id))
        return shifted

    def _enqueue_events(self, events: list[Event]) -> None:
        for event in events:
            heappush(self._pending_events, (event.emitted_s, next(self._sequence_numbers), event))

    def _pop_due_events(self, now_s: float) -> list[Event]:
        events = []
        while self._pending_events and self._pending_events[0][0] <= now_s + 1e-9:
            events.append(heappop(self._pending_events)[2])
        return events


def _crossfade(fade_out: Samples, samples: Samples) -> Samples:
    """Return a copy of `samples` that starts as `fade_out`, at constant power for noise."""
    length, mixed = min(len(fade_out), len(samples)), samples.copy()
    if length:
        offset, phase = samples.mean(), np.linspace(0, np.pi / 2, length)  # DC must not swell
        mixed[:length] = offset + (
            np.cos(phase) * (fade_out[:length] - offset)
            + np.sin(phase) * (samples[:length] - offset)
        )
    return mixed


def check_sample_rate(sample_rate_hz: float) -> None:
    """Raise `RtamtError` unless the engine can resample from `sample_rate_hz`."""
    if not MIN_SAMPLE_RATE_HZ <= sample_rate_hz <= MAX_SAMPLE_RATE_HZ:
        raise RtamtError(
            f"Invalid sample_rate {sample_rate_hz} Hz: "
            f"expected {MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ}."
        )


def to_mono_samples(samples: ArrayLike) -> Samples:
    """Validate one channel of floats, int16 or int32, and return it with full scale at 1."""
    array = np.asarray(samples)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise RtamtError(f"Samples must be one channel, not an array of shape {array.shape}.")
    if array.dtype in (np.int16, np.int32):
        array = array / -np.iinfo(array.dtype).min
    elif array.dtype.kind != "f" and array.size:
        raise RtamtError(f"Samples must be floats, int16 or int32, not {array.dtype}.")
    return replace_non_finite(array)
