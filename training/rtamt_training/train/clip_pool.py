"""Recent clips on the training device, so that a GPU never waits for the renderers.

The faster the GPU, the more often each clip is used. Clips are stored in half precision.
"""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Semaphore

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from rtamt_training.models.base import Batch

_MIN_BATCH_COUNT = 4  # in the pool before the first batch is sampled
_MAX_PENDING_BATCH_COUNT = 128
_POLL_S = 0.05


def collate_half_precision(examples: list[dict[str, np.ndarray]]) -> Batch:
    clips: Batch = default_collate(examples)
    return {name: part.half() if part.is_floating_point() else part for name, part in clips.items()}


def sample_from_pool(
    worker_batches: Iterable[Batch], capacity: int, batch_size: int, device: torch.device
) -> Generator[Batch]:
    """Yield random batches of the latest `capacity` clips, which a thread receives.

    Only the calling thread uses the device, so it can capture a CUDA graph between batches.
    """
    pool, pending = _ClipPool(capacity, device), SimpleQueue[Batch]()
    free_slots, closed = Semaphore(_MAX_PENDING_BATCH_COUNT), Event()

    def receive_clips() -> None:
        for clips in worker_batches:
            pending.put(clips)
            free_slots.acquire()
            if closed.is_set():
                return

    with ThreadPoolExecutor(1) as executor:
        receiver = executor.submit(receive_clips)
        try:
            while not receiver.done():
                is_ready = pool.added_count >= min(capacity, _MIN_BATCH_COUNT * batch_size)
                with suppress(Empty):
                    for _ in range(pending.qsize() if is_ready else 1):
                        pool.add_clips(pending.get(timeout=_POLL_S))
                        free_slots.release()
                if is_ready:
                    yield pool.sample_batch(batch_size)
            receiver.result()
        finally:
            closed.set()
            free_slots.release()


class _ClipPool:
    """A ring buffer for each tensor of a batch."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self.added_count = 0
        self._capacity, self._device = capacity, device
        self._buffers: dict[str, Tensor] = {}

    def add_clips(self, clips: Batch) -> None:
        count = min(len(next(iter(clips.values()))), self._capacity)
        rows = (torch.arange(count, device=self._device) + self.added_count) % self._capacity
        for name, part in clips.items():
            if name not in self._buffers:
                shape = (self._capacity, *part.shape[1:])
                self._buffers[name] = torch.empty(shape, dtype=part.dtype, device=self._device)
            self._buffers[name].index_copy_(
                0, rows, part[:count].to(self._device, non_blocking=True)
            )
        self.added_count += count

    def sample_batch(self, batch_size: int) -> Batch:
        clip_count, clips = min(self.added_count, self._capacity), {}
        rows, noise_rows = torch.randint(clip_count, (2, batch_size), device=self._device)
        for name, buffer in self._buffers.items():
            # Unmixed noise has no labels, so it is sampled independently of the piano.
            part = buffer.index_select(0, noise_rows if name == "noise" else rows)
            clips[name] = part.float() if part.is_floating_point() else part
        return clips
