"""Run a source's audio through the engine, and pass the events to the MIDI scheduler."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from rtamt.arrays import Samples
from rtamt.constants import FRAME_S, RESAMPLER_DELAY_S
from rtamt.engine.model import load_model
from rtamt.engine.realtime_check import check_real_time
from rtamt.engine.snr import SnrCategory, SnrEstimator, SnrReading
from rtamt.engine.transcriber import Transcriber
from rtamt.live.batcher import Batcher
from rtamt.live.clock import SampleClock
from rtamt.live.load_shedder import LoadShedder
from rtamt.live.meter import SILENCE_DB, Meter
from rtamt.live.settings import LiveSettings
from rtamt.live.source import AudioBlock
from rtamt.midi.scheduler import MAX_LATENESS_S, MidiScheduler
from rtamt.notes.events import Event
from rtamt.notes.take import Revision
from rtamt.options import Mode

_logger = logging.getLogger(__name__)

# Maps (samples, sample rate in Hz, start on the take's clock in seconds) to the engine's input.
BlockFilter = Callable[[Samples, int, float], Samples]

_MAX_STAGE2_BACKLOG_S = 0.1  # with a longer backlog, stage 2 is skipped
_MAX_BACKLOG_S = 0.15  # likewise for the audio itself, at the last level of load shedding
_ARRIVAL_MARGIN_S = 0.002  # for jitter, so that one read receives a whole batch


class StreamProcessor:
    """Keeps the take's clock, `time_s`, across sources.

    Each gap in the audio ends one `Transcriber` and starts the next.
    """

    def __init__(
        self,
        settings: LiveSettings,
        scheduler: MidiScheduler,
        on_revision: Callable[[Revision], None],
    ) -> None:
        self.time_s = 0.0
        self.block_filter: BlockFilter | None = None
        self.on_event: Callable[[Event], None] | None = None  # called for each scheduled event
        self.dropout_count = 0
        self.clock_offset_s: float | None = None  # `time.perf_counter` minus `time_s`
        self._scheduler, self._on_revision = scheduler, on_revision
        self._batcher: Batcher | None = None
        self._revisions: list[Revision] = []
        self._stage2_executor = ThreadPoolExecutor(1, "stage2")
        self.stage2_thread_id = self._stage2_executor.submit(threading.get_native_id).result()
        self._is_stalled = False
        self._model = load_model(settings.model)
        self._inference_time_s = check_real_time(self._model)
        self._settings = settings
        self.change_source()

    @property
    def snr(self) -> SnrReading:
        is_unmeasured = not self._snr.frame_count and self.meter.peak_db > SILENCE_DB
        return (
            SnrReading(None, None, SnrCategory.UNKNOWN)
            if is_unmeasured
            else self._snr.get_reading()
        )

    @property
    def tuning_hz(self) -> float | None:
        return self._batcher.transcriber.tuning_hz if self._batcher else None

    @property
    def mode(self) -> Mode:
        """The mode that runs, which differs from the setting if the model lacks that."""
        return self._model.metadata.resolve_mode(self._settings.mode)

    @property
    def is_two_stage(self) -> bool:
        return Mode.FASTEST in self._model.metadata.modes

    @property
    def is_sounding(self) -> bool:
        return bool(self._batcher and self._batcher.transcriber.is_sounding)

    def get_batch_wait_s(self) -> float:
        """Return the seconds for which no new audio is needed."""
        if not self._batcher or self._batcher.batch_frames == 1 or self.clock_offset_s is None:
            return 0
        due_s = self.clock_offset_s + self.time_s + self._batcher.get_batch_wait_s()
        return max(0, due_s + _ARRIVAL_MARGIN_S - time.perf_counter())

    def change_source(self) -> None:
        """End the stream, and reset the meter, the SNR estimate, the sample clock and the load."""
        self.end_stream()
        self.meter, self._snr = Meter(), SnrEstimator()
        self._clock, self.clock_offset_s = SampleClock(), None
        self.load_shedder = LoadShedder()

    def apply_settings(self, settings: LiveSettings) -> None:
        """Apply `settings`. For an invalid model, raise `RtamtError` and change nothing."""
        if settings.model != self._settings.model:
            model = load_model(settings.model)
            self._model, self._inference_time_s = model, check_real_time(model)
            self._snr = SnrEstimator()
        previous, self._settings = self._settings, settings
        if any(getattr(previous, n) != getattr(settings, n) for n in ("mode", "delay_s", "model")):
            self.end_stream()
        elif self._batcher:
            self._batcher.transcriber.options = settings.options

    def end_stream(self) -> None:
        """Release the port's notes first, then finalize the take's."""
        self._scheduler.release_active_notes()
        batcher, self._batcher = self._batcher, None
        if batcher:
            batcher.drain()
            batcher.transcriber.flush()
            self._forward_revisions()

    def process_block(self, new_block: AudioBlock) -> float:
        """Transcribe `new_block`. Return the seconds of any stall or loss it reveals, or 0."""
        if new_block.overflowed:
            self.dropout_count += 1
            _logger.warning("Dropout at %.2f s: the input buffer overflowed", self.time_s)
        gap_s = 0.0
        for lost_s, block in self._clock.add_block(new_block):
            start_s = time.perf_counter()
            late_s = start_s - self._clock.offset_s - block.start_s
            is_stalled = late_s > MAX_LATENESS_S + self._inference_time_s
            if lost_s or (is_stalled and not self._is_stalled):
                self.dropout_count += 1
                gap_s = max(gap_s, lost_s, late_s)
                _logger.warning(
                    "Dropout at %.2f s: %.3f s lost, %.3f s late", self.time_s, lost_s, late_s
                )
            self._is_stalled = is_stalled
            if lost_s:
                self.end_stream()
                self.time_s += lost_s
            batch_s = self._batcher.batch_frames * FRAME_S if self._batcher else 0
            self._transcribe_block(block, backlog_s=late_s - batch_s)
            if self.is_two_stage:  # `check_real_time` has measured any other model
                busy_s = time.perf_counter() - start_s
                self.load_shedder.add_measurement(busy_s, block.end_s - block.start_s)
        return gap_s

    def _transcribe_block(self, block: AudioBlock, backlog_s: float) -> None:
        self.meter.add_block(block)
        samples = block.samples
        if not self._batcher:
            # Align the engine's frames to end just before the capture's, by the resampler's delay.
            to_frame_s = -(block.start_s + RESAMPLER_DELAY_S) % FRAME_S
            samples = samples[int(to_frame_s * block.sample_rate_hz) :]
            self.time_s += (len(block.samples) - len(samples)) / block.sample_rate_hz
            if not len(samples):
                return
        batcher = self._batcher = self._batcher or self._create_batcher(block.sample_rate_hz)
        if self.block_filter:
            samples = self.block_filter(samples, block.sample_rate_hz, self.time_s)
        level, events = self.load_shedder.level, None
        batcher.min_batch_frames = level.batch_frames
        if level.skips_late_audio and backlog_s > _MAX_BACKLOG_S:
            batcher.skip(samples)
        else:
            events = batcher.push(samples)
        self.time_s = batcher.stream_time_s
        self.clock_offset_s = offset_s = self._clock.offset_s + block.end_s - self.time_s
        if events is None:
            return
        # Neither stage 2 nor the take may delay stage 1.
        self._schedule_events(events, offset_s)
        skip_stage2 = level.skips_stage2 or backlog_s > _MAX_STAGE2_BACKLOG_S
        if events := batcher.transcriber.run_stage2(skip_stage2):
            self._schedule_events(events, offset_s)
        self._forward_revisions()

    def _create_batcher(self, sample_rate_hz: int) -> Batcher:
        transcriber = Transcriber(
            sample_rate_hz,
            self._settings.mode,
            model=self._model,
            options=self._settings.options,
            delay_s=self._settings.delay_s,
            start_s=self.time_s,
            on_revision=self._revisions.append,
            on_levels=self._snr.add_powers,
            executor=self._stage2_executor,
        )
        return Batcher(transcriber, is_enabled=self.is_two_stage)

    def _forward_revisions(self) -> None:
        revisions = self._revisions.copy()
        self._revisions.clear()
        for revision in revisions:
            self._on_revision(revision)

    def _schedule_events(self, events: list[Event], offset_s: float) -> None:
        if self._inference_time_s:
            events = [replace(e, emitted_s=e.emitted_s + self._inference_time_s) for e in events]
        self._scheduler.schedule(events, offset_s)
        if self.on_event:
            for event in events:
                self.on_event(event)
