"""Convert a source to revisions: audio block by block, a MIDI file at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from rtamt.arrays import Samples
from rtamt.engine.snr import SnrEstimator
from rtamt.engine.transcriber import Transcriber
from rtamt.live.settings import LiveSettings
from rtamt.notes.events import Event, NoteOn
from rtamt.notes.take import Interval, Revision, Take
from rtamt.options import Mode
from rtamt.playback.take_audio import TakeAudio
from rtamt_gui.backend.noise_injector import NoiseInjector


class FileJob:
    """An incremental transcription, with the same result as `rtamt transcribe`.

    `source` is a recording, or a take's audio, which is read from `start_s` to its current end.
    """

    def __init__(
        self,
        source: Path | TakeAudio,
        settings: LiveSettings,
        noise: NoiseInjector,
        on_revision: Callable[[Revision], None],
        start_s: float = 0.0,
    ) -> None:
        self.name = source.name if isinstance(source, Path) else ""
        self._start_s = start_s
        self.snr_estimator = SnrEstimator()
        self._noise, self._on_revision = noise, on_revision
        self.on_audio: Callable[[Samples, int, float], None] | None = None  # as `BlockFilter`
        self._take = Take()
        with ExitStack() as stack:
            if isinstance(source, Path):
                from rtamt.audio.decoding import open_recording  # FFmpeg is loaded only for files

                recording = stack.enter_context(open_recording(source))
                sample_rate_hz, self._blocks = recording.sample_rate_hz, recording.blocks
                self._duration_s = recording.duration_s
            else:
                sample_rate_hz = source.sample_rate_hz
                start_sample = round(start_s * sample_rate_hz)
                self._blocks = source.iterate_blocks(start_sample, sample_rate_hz // 2)
                self._duration_s = source.duration_s - start_s
            # A second thread returns onsets later, and added noise takes its level from them.
            executor = None if noise.settings else stack.enter_context(ThreadPoolExecutor(1))
            self.transcriber = Transcriber(
                sample_rate_hz,
                Mode.OFFLINE,
                model=settings.model,
                options=settings.options,
                start_s=start_s,
                on_levels=self.snr_estimator.add_powers,
                stage1_executor=executor,
            )
            self._exit_stack = stack.pop_all()

    @property
    def progress(self) -> float | None:
        """The transcribed fraction, or None if the file declares no duration."""
        done_s = self.transcriber.stream_time_s - self._start_s
        return min(1, done_s / self._duration_s) if self._duration_s else None

    def run_step(self) -> bool:
        """Transcribe one block. Return False at the end of the recording."""
        block = next(self._blocks, None)
        if block is not None:
            if self.on_audio:
                self.on_audio(
                    block, self.transcriber.sample_rate_hz, self.transcriber.stream_time_s
                )
            block = self._noise.add_noise(block, self.transcriber.sample_rate_hz, wait=True)
            self._emit_revisions(self.transcriber.push(block))
        return block is not None

    def close(self) -> None:
        with self._exit_stack:
            self._emit_revisions(self.transcriber.flush())

    def cancel(self) -> None:
        """Close the source without emitting the remaining revisions."""
        self._exit_stack.close()

    def _emit_revisions(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, NoteOn):
                self._noise.register_onset()
            self._on_revision(self._take.record(event))


def is_midi_path(path: Path) -> bool:
    return path.suffix.lower() in (".mid", ".midi")


def read_midi_intervals(path: Path) -> list[Interval]:
    from rtamt.midi.reader import read_note_table

    return Take.from_note_table(read_note_table(path)).intervals
