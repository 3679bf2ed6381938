"""A reversible edit, which can also be repeated on another transcription of the same audio."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from rtamt.editing.operations import confirm_revision
from rtamt.editing.selection import Selection
from rtamt.notes.take import Change, Interval, PropertyChange, Retraction, Take

Operation = Callable[[list[Interval]], Sequence[Change]]  # from the selected intervals


@dataclass(slots=True)
class Edit:
    """An operation and the selection that it applies to. It never modifies a take itself.

    An edit of a time range applies to whichever notes are there. Any other edit corrects
    particular notes, which are then no longer uncertain.
    """

    operation: Operation
    selection: Selection = field(default_factory=Selection)
    inverse: Sequence[Change] = ()  # undoes the latest result of `compute_changes`

    @property
    def changes_properties(self) -> bool:
        """Whether the edit changes properties. Such an edit must not also change intervals."""
        return bool(self.inverse) and isinstance(self.inverse[0], PropertyChange)

    def has_effect(self, take: Take) -> bool:
        """Return whether the operation changes at least one selected interval."""
        intervals = self._iterate_finished_intervals(take)
        return any(change != i for i in intervals for change in self.operation([i]))

    def compute_changes(self, take: Take) -> Sequence[Change]:
        """Return the changes that perform the edit on `take`, and store their `inverse`."""
        changes = self.operation(list(self._iterate_finished_intervals(take)))
        if not self.selection.time_range_s:
            changes = [c if isinstance(c, PropertyChange) else confirm_revision(c) for c in changes]
        self.inverse = invert_changes(changes, take)
        return changes

    def _iterate_finished_intervals(self, take: Take) -> Iterator[Interval]:
        """A key that is still down is left to the engine, which has yet to end its note."""
        return (
            i for i in map(take.get_interval, self.selection.ids) if i and i.offset_s is not None
        )


def invert_changes(changes: Sequence[Change], take: Take) -> list[Change]:
    """Return the changes that undo `changes`, which `take` does not have yet."""
    return [
        PropertyChange(change.key, take.properties.get(change.key))
        if isinstance(change, PropertyChange)
        else take.get_interval(change.id) or Retraction(change.id)
        for change in changes
    ]
