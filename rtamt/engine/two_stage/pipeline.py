"""The shipped pipeline: stage 1 runs on each frame, and stage 2 on windows of its outputs."""

from rtamt.arrays import Samples
from rtamt.constants import FRAME_S
from rtamt.engine.metadata import TwoStageMetadata
from rtamt.engine.model import Model
from rtamt.engine.pipeline import FramePowers, Pipeline, StreamConfig
from rtamt.engine.two_stage.decoders import Stage1Decoder
from rtamt.engine.two_stage.note_tracker import NoteTracker
from rtamt.engine.two_stage.outputs import DB_PER_UNIT, GlobalOutput, KeyOutput
from rtamt.engine.two_stage.stage1_runner import Stage1Batch, Stage1Runner
from rtamt.engine.two_stage.stage2_runner import Stage2Runner
from rtamt.notes.events import Event

_MAX_PADDING_S = 0.52  # of silence at the end of a stream, after which stage 1's output is constant


class TwoStagePipeline(Pipeline):
    def __init__(self, model: Model, config: StreamConfig) -> None:
        metadata = model.metadata
        assert isinstance(metadata, TwoStageMetadata)
        self._config = config
        self._stage1 = Stage1Runner(model.main, metadata, config)
        self._decoder = Stage1Decoder(
            metadata.lag_thresholds,
            metadata.noisy_lag_thresholds,
            metadata.snr_gating,
            config,
            NoteTracker(config, 0, metadata.uses_format3_decoding),
        )
        self._stage2 = Stage2Runner(model.graphs["stage2"], metadata, config)
        self.delay_s = self._stage2.delay_frames * FRAME_S

    @property
    def padding_s(self) -> float:
        return min(super().padding_s, _MAX_PADDING_S)

    @property
    def tuning_hz(self) -> float | None:
        return self._stage1.tuning_hz

    def run_stage1(self, samples: Samples) -> list[Event]:
        for batch in self._stage1.process_samples(samples):
            self._decode_batch(batch)
        return self._decoder.note_tracker.pop_events()

    def wait_for_stage1(self) -> list[Event]:
        for batch in self._stage1.pop_pending():
            self._decode_batch(batch)
        return self._decoder.note_tracker.pop_events()

    def _decode_batch(self, batch: Stage1Batch) -> None:
        features, _, key_outputs, global_outputs, *embeddings = batch
        peak_db = features.peak_db[:, None]
        level_db = key_outputs[:, :, KeyOutput.LEVEL] * DB_PER_UNIT + peak_db
        if self._config.decodes_stage1:
            self._decoder.decode(key_outputs, level_db, global_outputs)
        if self._config.stage2_enabled:
            self._stage2.add_frames(key_outputs, level_db, global_outputs, *embeddings)
        if self._config.on_levels:
            parts = global_outputs[:, [GlobalOutput.PIANO_LEVEL, GlobalOutput.NOISE_LEVEL]]
            parts_db = parts * DB_PER_UNIT + peak_db
            self._config.on_levels(FramePowers(features.power, *(10 ** (parts_db.T / 10))))

    def run_stage2(self, skip_stage2: bool) -> list[Event]:
        self._stage2.process_windows(skip_stage2=skip_stage2, wait=False)
        self.finalized_s = self._stage2.decoded_s
        return self._stage2.decoder.note_tracker.pop_events()

    def finish(self) -> tuple[list[Event], list[Event]]:
        stage1_events = self.wait_for_stage1()
        if self._config.stage2_enabled:
            self._stage2.repeat_last_frame(round((super().padding_s - self.padding_s) / FRAME_S))
            self._stage2.process_windows(skip_stage2=False, wait=True)
        return (
            stage1_events + self._decoder.note_tracker.release_all(),
            self._stage2.decoder.note_tracker.release_all(),
        )
