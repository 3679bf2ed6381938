"""A sound output. Only the output process may import PortAudio."""

import time
from collections import deque
from typing import Any

import numpy as np

from rtamt.arrays import Samples
from rtamt.errors import RtamtError
from rtamt.playback.output_devices import find_output_indices, import_sounddevice

BLOCK_SAMPLES = 512
_QUEUE_S = 0.12  # rendered ahead, against a busy machine
_LATENCY_S = 0.06
_MAX_LATENCY_S = 0.5  # some host APIs report nonsense
_STALL_TIMEOUT_S = 2.0


class OutputStream:
    """Plays a queue of mono blocks of `BLOCK_SAMPLES` samples, and silence when it is empty."""

    def __init__(self, device_name: str | None = None) -> None:
        self._blocks = deque[tuple[int, Samples]]()  # with consecutive indices
        self._next_index: int = 0
        self._last_output = (-1, 0.0)  # a block's index, and when it reaches the speakers
        self._callback_count = self._checked_callback_count = 0
        self._stalled_s = 0.0
        self._stream = self._open_device(device_name)
        self.sample_rate_hz: int = round(self._stream.samplerate)
        self.block_s: float = BLOCK_SAMPLES / self.sample_rate_hz

    @property
    def needs_block(self) -> bool:
        return bool(self._callback_count) and len(self._blocks) * self.block_s < _QUEUE_S

    @property
    def next_output_s(self) -> float:
        """When the next block to be added will reach the speakers, on `time.perf_counter`."""
        index, output_s = self._last_output
        return output_s + (self._next_index - index) * self.block_s

    def add_block(self, samples: Samples) -> None:
        self._blocks.append((self._next_index, samples))
        self._next_index += 1

    def fade_out(self) -> None:
        """Replace the queue with a fade of its first block."""
        blocks, self._blocks = self._blocks, deque()
        for index, samples in list(blocks)[:1]:
            self._next_index = index
            self.add_block(samples * np.linspace(1, 0, BLOCK_SAMPLES, dtype=np.float32))

    def check_progress(self, waited_s: float) -> None:
        """Raise `RtamtError` once the `waited_s` without a callback add up to a timeout."""
        has_progress = self._callback_count != self._checked_callback_count
        self._checked_callback_count = self._callback_count
        self._stalled_s = 0 if has_progress else self._stalled_s + waited_s
        if self._stalled_s > _STALL_TIMEOUT_S:
            raise RtamtError("The sound output stopped: it was unplugged, or its server ended.")

    def _fill_buffer(self, output: Any, _sample_count: int, times: Any, _status: Any) -> None:
        try:
            index, samples = self._blocks.popleft()
            output[:] = samples[:, None]
        except IndexError:
            index = self._next_index - 1
            output.fill(0)
        latency_s = times.outputBufferDacTime - times.currentTime
        is_plausible = 0 <= latency_s <= _MAX_LATENCY_S
        self._last_output = (index, time.perf_counter() + (latency_s if is_plausible else 0))
        self._callback_count += 1

    def _open_device(self, name: str | None) -> Any:
        sounddevice = import_sounddevice()
        for index in find_output_indices(name):
            try:
                stream = sounddevice.OutputStream(
                    blocksize=BLOCK_SAMPLES,
                    device=index,
                    channels=min(2, sounddevice.query_devices(index)["max_output_channels"]),
                    dtype="float32",
                    latency=_LATENCY_S,
                    callback=self._fill_buffer,
                )
                stream.start()
                return stream
            except sounddevice.PortAudioError:
                continue
        if name is not None:
            raise RtamtError(
                f'The sound output "{name}" is missing or busy. Connect it, or select another.'
            )
        raise RtamtError("No sound output is available. Connect speakers or headphones.")
