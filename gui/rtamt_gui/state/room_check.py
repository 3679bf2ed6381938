"""The progress and the results of the room checks since launch, and the level gate."""

from dataclasses import dataclass, field

from rtamt.robustness.room.procedure import DEFAULT_PART_S
from rtamt.robustness.room.result import RoomCheck
from rtamt_gui.backend.messages import RoomCheckProgress

_F1_TOLERANCE = 2  # points; a single note in a check can move the estimate that far


@dataclass(slots=True)
class RoomCheckState:
    part_duration_s: int = DEFAULT_PART_S
    progress: RoomCheckProgress | None = None  # None unless a check is running
    results: list[RoomCheck] = field(default_factory=list)  # one for each microphone position
    error_text: str = ""
    # Never stored: it is an absolute level, and the gain may differ at the next start.
    gate_db: float | None = None

    def find_best_index(self) -> int | None:
        """Return the index of the highest SNR among the results with about the best expected F1."""
        f1_by_index = {
            index: check.expected_accuracy.median
            for index, check in enumerate(self.results)
            if check.expected_accuracy
        }
        min_f1 = max(f1_by_index.values(), default=0) - _F1_TOLERANCE
        indices = (index for index, f1 in f1_by_index.items() if f1 >= min_f1)
        return max(indices, key=lambda index: self.results[index].playing.snr_db or 0, default=None)
