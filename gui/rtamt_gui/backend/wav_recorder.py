"""Write the microphone's audio to WAV files next to the take."""

import wave
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rtamt.arrays import Samples
from rtamt.errors import RtamtError
from rtamt_gui.backend.kept_audio import get_segment_path

_BUFFER_S = 0.5
_MAX_GAP_S = 0.01
_MAX_SAMPLE_COUNT = 1_400_000_000  # a WAV file is limited to 4 GiB


class WavRecorder:
    """Writes one 24-bit WAV file per contiguous segment, named by its start time in the take.

    Every write updates the header, so the file is valid after a crash.
    """

    def __init__(self, take_path: Path) -> None:
        self._take_path = take_path
        self._exit_stack = ExitStack()
        self._writer: wave.Wave_write | None = None
        self._blocks: list[Samples] = []
        self._sample_rate_hz, self._sample_count = 0, 0
        self._start_s = self._written_s = self._end_s = 0.0

    def push(self, samples: Samples, sample_rate_hz: int, start_s: float) -> None:
        is_discontinuous = (
            sample_rate_hz != self._sample_rate_hz or abs(start_s - self._end_s) > _MAX_GAP_S
        )
        if is_discontinuous or self._sample_count > _MAX_SAMPLE_COUNT:
            self.close()
            self._sample_rate_hz, self._start_s, self._sample_count = sample_rate_hz, start_s, 0
        self._blocks.append(samples)
        self._sample_count += len(samples)
        self._end_s = start_s + len(samples) / sample_rate_hz
        if self._end_s - self._written_s > _BUFFER_S:
            self._write_blocks(close_file=False)

    def close(self) -> None:
        self._write_blocks(close_file=True)
        self._sample_rate_hz = 0

    def _write_blocks(self, close_file: bool) -> None:
        blocks, self._blocks, self._written_s = self._blocks, [], self._end_s
        try:
            if blocks:
                self._writer = self._writer or self._open_writer()
                integer_samples = np.round(
                    np.clip(np.concatenate(blocks), -1, 1) * (2**23 - 1)
                ).astype("<i4")
                self._writer.writeframes(
                    integer_samples.view(np.uint8).reshape(-1, 4)[:, :3].tobytes()
                )
            if close_file:
                self._writer = None
                self._exit_stack.close()
        except OSError as error:
            raise RtamtError(
                f'Cannot save the audio in "{self._take_path.parent}": {error.strerror}. '
                "Check that the location is writable and that the disk is not full."
            ) from error

    def _open_writer(self) -> wave.Wave_write:
        path = get_segment_path(self._take_path, self._start_s)
        path.parent.mkdir(parents=True, exist_ok=True)
        file = self._exit_stack.enter_context(path.open("xb"))
        writer = self._exit_stack.enter_context(wave.open(file, "wb"))  # noqa: SIM115
        writer.setparams((1, 3, self._sample_rate_hz, 0, "NONE", ""))
        return writer
