"""Map a source's sample time to the system clock, and measure lost audio."""

from collections import deque
from collections.abc import Iterator

from rtamt.live.source import AudioBlock

HISTORY_S = 1.0
_MAX_JITTER_S = 0.25
_STABILITY_WINDOW_S = 0.2
_BACKLOG_TIMEOUT_S = 2.0


class SampleClock:
    """Estimates the offset between the clocks as the minimum lag of recent blocks.

    A block's lag is its arrival time minus its sample time. Blocks never arrive early, so the
    minimum excludes jitter, and it tracks the drift between the clocks.
    """

    def __init__(self) -> None:
        self._min_lag_blocks = deque[AudioBlock]()  # sliding minimum, in increasing order of lag
        self._pending_blocks: list[AudioBlock] = []
        self._end_s: float | None = None

    @property
    def offset_s(self) -> float:
        """`time.perf_counter` minus the source's sample time."""
        return _compute_lag_s(self._min_lag_blocks[0])

    def add_block(self, block: AudioBlock) -> Iterator[tuple[float, AudioBlock]]:
        """Yield (seconds of audio lost before it, block) for each block that is now ready.

        Blocks later than `_MAX_JITTER_S` stay pending until it is known whether they are a backlog
        or the device dropped audio without counting it.
        """
        self._pending_blocks.append(block)
        lost_s = 0.0
        if (
            self._min_lag_blocks
            and (late_s := _compute_lag_s(block) - self.offset_s) > _MAX_JITTER_S
        ):
            if not self._is_lag_stable():
                return
            lost_s = late_s
            self._min_lag_blocks.clear()
        while self._min_lag_blocks and _compute_lag_s(self._min_lag_blocks[-1]) >= _compute_lag_s(
            block
        ):
            self._min_lag_blocks.pop()
        self._min_lag_blocks.append(block)
        while self._min_lag_blocks[0].arrival_s < block.arrival_s - HISTORY_S:
            self._min_lag_blocks.popleft()
        ready_blocks, self._pending_blocks = self._pending_blocks, []
        for ready_block in ready_blocks:
            skipped_s = 0 if self._end_s is None else ready_block.start_s - self._end_s
            yield lost_s + (skipped_s if skipped_s > 1e-6 else 0), ready_block
            lost_s, self._end_s = 0, ready_block.end_s

    def _is_lag_stable(self) -> bool:
        """Return whether the pending blocks arrive in real time, so that no backlog remains."""
        newest = self._pending_blocks[-1]
        older = [
            block
            for block in self._pending_blocks
            if block.arrival_s < newest.arrival_s - _STABILITY_WINDOW_S
        ]
        return bool(older) and (
            abs(_compute_lag_s(older[-1]) - _compute_lag_s(newest)) < _STABILITY_WINDOW_S / 8
            or newest.arrival_s - older[0].arrival_s > _BACKLOG_TIMEOUT_S
        )


def _compute_lag_s(block: AudioBlock) -> float:
    return block.arrival_s - block.end_s
