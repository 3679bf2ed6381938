"""The `[model]` tables of two-stage recipes.

Checkpoints store the table as the recipe gave it, so a default may never change.
"""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from rtamt.constants import KEY_COUNT
from rtamt.engine.two_stage.outputs import LONG_WINDOW_FRAMES, WINDOW_FRAMES
from rtamt_training.recipe import ConfigModel, UnitInterval


class NetworkSettings(ConfigModel):
    """The sizes of a `two-stage-2` network."""

    spectral_width: PositiveInt = 24  # per semitone
    width: PositiveInt = 128  # per key
    lstm_width: PositiveInt | None = None  # of the LSTM per key; by default `width`
    hidden_width: PositiveInt = 192
    head_width: PositiveInt = 96  # hidden layers of the semitone encoder and of the key head
    mix_channels: PositiveInt = 32
    global_width: int = Field(128, ge=2)
    block_delays: tuple[PositiveInt, ...] = Field((1, 2, 1, 2), min_length=1)  # in frames
    # Semitones from a key: its subharmonics, its neighbours and its partials.
    intervals: tuple[int, ...] = Field(
        (-24, -19, -12, -7, -5, -1, 0, 1, 7, 12, 19, 24, 28, 31, 34, 36, 38, 40, 42, 43),
        min_length=1,
    )
    stage2_width: PositiveInt = 192
    stage2_lstm_width: PositiveInt = 64
    stage2_layers: PositiveInt = 3

    def get_lstm_width(self) -> int:
        return self.lstm_width or self.width


class TwoStageSettings(NetworkSettings):
    """`two-stage-2`."""

    student: NetworkSettings | None = None  # a second network, distilled during the same run
    student_batch: PositiveInt = 16  # examples of each batch that the student trains on
    chunk_frames: int = Field(LONG_WINDOW_FRAMES, gt=0, multiple_of=LONG_WINDOW_FRAMES)
    chunks: PositiveInt = 6
    fresh_share: UnitInterval = 0.35  # of clips start from a zero state; the rest inherit another's


class FirstSettings(ConfigModel):
    """`two-stage`."""

    width: int = Field(48, ge=6)
    hidden_width: PositiveInt | None = None  # by default four thirds of `width`
    layers: PositiveInt = 3
    memory_layer: NonNegativeInt = 0  # index of the layer that is an LSTM
    mix_channels: PositiveInt = 12
    scene_width: PositiveInt = 64
    partials: bool = False  # a layer over each semitone, before keys gather their partials
    intervals: tuple[int, ...] = Field(
        (-19, -12, -7, -1, 0, 1, 7, 12, 19, 24, 28, 31, 34, 36, 38, 40), min_length=1
    )

    stage2_keys: int = Field(KEY_COUNT, ge=1, le=KEY_COUNT)  # evaluated per window
    stage2_width: PositiveInt | None = None  # by default two thirds of `width`
    stage2_memory_width: PositiveInt | None = None  # by default `stage2_width`
    stage2_blocks: NonNegativeInt = 0  # feed-forward layers after its LSTM
    token_frames: Literal[1, 2, 4, 8] = 1

    # Raises the thresholds at negative estimated SNRs. It requires `noise.alone_share` > 0.
    wary: bool = False
    tracks_tuning: bool = False  # the engine moves its filters to the measured tuning

    chunk_frames: int = Field(64, ge=WINDOW_FRAMES)
    chunks: PositiveInt = 8
    windows: PositiveInt = 1  # that stage 2 trains on, per step and example
    stage2_share: UnitInterval = 0.5  # of a batch's examples
    fresh_share: UnitInterval = 0.3

    @model_validator(mode="after")
    def _check_lstm_index(self) -> Self:
        if self.memory_layer >= self.layers:
            raise ValueError("memory_layer counts from 0, and must be less than layers")
        return self
