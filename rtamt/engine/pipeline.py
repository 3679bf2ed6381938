"""What the `Transcriber` needs from each kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rtamt.arrays import Floats, Samples
from rtamt.notes.events import Event
from rtamt.options import Options

if TYPE_CHECKING:  # the app reads `FramePowers`, and needs no ONNX Runtime for it
    from rtamt.engine.model import Model


@dataclass(frozen=True, slots=True)
class FramePowers:
    """Mean squares, one for each frame of `FRAME_S`."""

    power: Floats  # measured
    piano_power: Floats  # the model's estimates of its two parts
    noise_power: Floats


@dataclass(slots=True)
class StreamConfig:
    """The settings of one stream. A pipeline reads `options` again for each block."""

    options: Options
    stage1_delay_s: float  # stage 1 may take this long to emit a note
    stage2_enabled: bool  # whether final events are needed
    on_levels: Callable[[FramePowers], None] | None = None
    uses_long_window: bool = False  # stage 2 uses its longer window, if the model has one
    executor: Executor | None = None  # runs stage 2, whose events then come from a later call
    stage1_executor: Executor | None = None  # likewise for stage 1; it must have a single thread
    decodes_stage1: bool = True  # whether provisional events are needed


class Pipeline(ABC):
    """Audio at `SAMPLE_RATE_HZ` in, events out, with times that start at zero.

    An event, `emitted_s` included, may not depend on the block size. Each stage's events are a
    separate sequence, with its own ids, that ends every note that it starts.
    """

    delay_s: float  # the maximum time from a final event to its emission
    finalized_s: float = 0.0  # every final onset before this has been returned

    @abstractmethod
    def __init__(self, model: Model, config: StreamConfig) -> None: ...

    @property
    def padding_s(self) -> float:
        """The length of silence that must follow the stream before `finish`."""
        return self.delay_s + 0.1

    @property
    def tuning_hz(self) -> float | None:
        """The measured frequency of A4, if it is known."""
        return None

    @abstractmethod
    def run_stage1(self, samples: Samples) -> list[Event]:
        """Process any number of samples, and return stage 1's provisional events."""

    def wait_for_stage1(self) -> list[Event]:
        """Return the events of the frames that are still on `stage1_executor`."""
        return []

    @abstractmethod
    def run_stage2(self, skip_stage2: bool) -> list[Event]:
        """Return the events that are now final. `skip_stage2` trades accuracy for time."""

    @abstractmethod
    def finish(self) -> tuple[list[Event], list[Event]]:
        """Return each stage's last events, which end every note. Call it after the padding."""
