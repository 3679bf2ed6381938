"""The take's tempo map, metre, key and quantisation: their estimates and the user's changes."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum

from PySide6.QtCore import QObject, Signal

from rtamt.errors import RtamtError
from rtamt.notes.take import Take
from rtamt.rhythm.external_tempo import compute_tap_tempo
from rtamt.rhythm.key import Key
from rtamt.rhythm.quantization import Quantization
from rtamt.rhythm.quantizer import choose_quantization
from rtamt.rhythm.rhythm import Rhythm
from rtamt.rhythm.tempo_map import DEFAULT_BPM, TempoMap
from rtamt.rhythm.time_signature import TimeSignature
from rtamt_gui.editor import Editor
from rtamt_gui.state.app_state import AppState
from rtamt_gui.state.exports import RHYTHM_PROPERTY
from rtamt_gui.state.view_state import Phase

_SOURCE_PROPERTY = "tempo_source"
_DERIVED_PROPERTY = "derived_rhythm"  # so that the edited notes reopen with the same bars
_END_PROPERTY = "rhythm_end_s"  # the end of the notes when the rhythm was stored
_MIN_GROWTH_S = 2.0  # a stored estimate is renewed once the take has grown by this much
_COUNT_IN_DELAY_S = 1.3  # just longer than the backend's, which then counts in the same bar
_MAX_TAP_COUNT = 64


class TempoSource(StrEnum):
    """The values are stored in a take's properties."""

    ESTIMATE = "estimate"
    FILE = "file"
    TYPED = "typed"  # or tapped; the bar lines are still fitted to the notes
    USER = "user"
    CLOCK = "clock"


_FITTED_SOURCES = (TempoSource.ESTIMATE, TempoSource.TYPED)


class Bars(QObject):
    """Keeps `state.rhythm` current: the take's stored rhythm, or else one derived from its notes.

    The user's changes are stored, as steps on the undo stack. They never change a note.
    """

    rhythm_changed = Signal()  # `state.rhythm` or `source`

    def __init__(self, state: AppState, editor: Editor, show_error: Callable[[str], None]) -> None:
        super().__init__()
        self.source = TempoSource.ESTIMATE
        self._state, self._editor, self._show_error = state, editor, show_error
        self._executor = ThreadPoolExecutor(1, "tempo estimation")
        self._future: Future[tuple[Rhythm, TempoSource]] | None = None
        self._derived: tuple[Rhythm, TempoSource] | None = None
        self._take_id = state.take_info.id
        self._revision_count = 0
        self._is_outdated = False  # the engine has changed the notes since `_derived`
        self._has_new_edit = self._is_restored = False
        self._tap_times_s = deque[float](maxlen=_MAX_TAP_COUNT)
        self._is_clicking = False
        self._click_rhythm = Rhythm(TempoMap.from_bpm(DEFAULT_BPM))  # outlasts the take
        editor.properties_changed.connect(self._update_rhythm)
        editor.user_edited.connect(self._ignore_edit)

    def poll(self) -> None:
        """Call once a frame. It derives the rhythm in the background once the notes are final."""
        state = self._state
        is_recording = state.phase.is_receiving_audio or state.phase is Phase.TRANSCRIBING
        if self._future and self._future.done():
            self._finish_derivation()
        self._check_revisions()
        if not (is_recording or self._future):
            self._start_derivation()
        if self._has_new_edit and state.phase is Phase.STOPPED and self._derived:
            self._store_derived(*self._derived)
        settings, was_clicking = state.playback_settings, self._is_clicking
        has_click = settings.has_metronome or settings.count_in_bars > 0
        self._is_clicking = has_click and state.phase is Phase.LISTENING
        if self._is_clicking and not was_clicking and self.source is not TempoSource.CLOCK:
            self._start_click()

    def get_rhythm(self) -> Rhythm:
        """Return the rhythm for the take as it is now, waiting for an estimate if necessary."""
        self._check_revisions()
        self._start_derivation()
        self._finish_derivation()
        return self._state.rhythm or Rhythm(TempoMap.from_bpm(DEFAULT_BPM))

    def estimate_tempo(self) -> None:
        take, current = self._state.timeline.take, self.get_rhythm()
        estimate = replace(_estimate_rhythm(take), quantization=current.quantization)
        self._store("Estimate the tempo", estimate, TempoSource.ESTIMATE)

    def set_tempo(self, bpm: float) -> None:
        """Set a constant tempo. The downbeat stays, unless it is only an estimate."""
        rhythm, take = self.get_rhythm(), self._state.timeline.take
        source = TempoSource.USER
        if self.source in _FITTED_SOURCES and not self._is_clicking:
            source = TempoSource.TYPED
            estimate = _estimate_rhythm(take, bpm, rhythm.time_signature)
            rhythm = replace(rhythm, tempo_map=estimate.tempo_map)
        self._store("Set the tempo", rhythm.replace_tempo(bpm), source, merge=True)

    def tap_tempo(self) -> None:
        self._tap_times_s.append(time.perf_counter())
        if taps_per_minute := compute_tap_tempo(list(self._tap_times_s)):
            with suppress(RtamtError):  # too fast to be a beat
                beat_quarters = self.get_rhythm().time_signature.beat_quarters
                self.set_tempo(round(taps_per_minute * beat_quarters, 1))

    def scale_tempo(self, factor: float) -> None:
        try:
            rhythm = self.get_rhythm().scale_tempo(factor)
        except RtamtError as error:
            self._show_error(error.message)
        else:
            self._store(
                "Double the tempo" if factor > 1 else "Halve the tempo", rhythm, TempoSource.USER
            )

    def set_clock_tempo_map(self, tempo_map: TempoMap) -> None:
        rhythm = replace(self._state.rhythm or Rhythm(tempo_map), tempo_map=tempo_map)
        self._store(None, rhythm, TempoSource.CLOCK)

    def shift_downbeat(self, beat_count: int) -> None:
        rhythm = self.get_rhythm()
        position = beat_count * rhythm.time_signature.beat_quarters
        tempo_map = rhythm.tempo_map.transform_positions(position)
        self._store("Move the downbeat", replace(rhythm, tempo_map=tempo_map), TempoSource.USER)

    def move_downbeat_to_selection(self) -> None:
        """Start bar 1 at the selection, or without one at the first note."""
        take = self._state.timeline.take
        if bounds_s := self._state.selection.get_bounds_s(take) or (take and (take[0].onset_s,)):
            rhythm = self.get_rhythm().move_downbeat(bounds_s[0])
            self._store("Move the downbeat", rhythm, TempoSource.USER)

    def set_time_signature(self, time_signature: TimeSignature) -> None:
        rhythm = replace(self.get_rhythm(), time_signature=time_signature)
        if self.source in _FITTED_SOURCES:  # the downbeats depend on the metre
            estimate = _estimate_rhythm(self._state.timeline.take, self._typed_bpm, time_signature)
            rhythm = replace(rhythm, tempo_map=estimate.tempo_map)
        self._store("Set the metre", rhythm, self.source)

    def set_key(self, key: Key | None) -> None:
        """With None, the key is estimated."""
        self._store("Set the key", replace(self.get_rhythm(), key=key), self.source)

    def set_quantization(self, quantization: Quantization | None, merge: bool = False) -> None:
        rhythm = replace(self.get_rhythm(), quantization=quantization)
        self._store("Quantise", rhythm, self.source, merge=merge)

    def toggle_quantization(self) -> None:
        rhythm, take = self.get_rhythm(), self._state.timeline.take
        is_enabling = rhythm.quantization is None
        self.set_quantization(choose_quantization(take, rhythm) if is_enabling else None)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _store(
        self, undo_text: str | None, rhythm: Rhythm, source: TempoSource, merge: bool = False
    ) -> None:
        values = {
            RHYTHM_PROPERTY: rhythm.to_dict(),
            _SOURCE_PROPERTY: source.value,
            _END_PROPERTY: self._state.timeline.end_s,
        }
        self._editor.set_properties(values, undo_text, merge=merge)

    def _store_derived(self, rhythm: Rhythm, source: TempoSource) -> None:
        values = rhythm.to_dict() | {"is_from_file": source is TempoSource.FILE}
        self._editor.set_properties({_DERIVED_PROPERTY: values})
        self._has_new_edit = False

    @property
    def _typed_bpm(self) -> float | None:
        rhythm = self._state.rhythm
        return rhythm.bpm if rhythm and self.source is TempoSource.TYPED else None

    def _start_click(self) -> None:
        """Fix the bars that the player hears. In an empty take, bar 1 follows the count-in."""
        state = self._state
        rhythm = state.rhythm or self._click_rhythm
        if not (state.rhythm and state.timeline.note_count):
            bar_s = 60 * rhythm.time_signature.bar_quarters / rhythm.bpm
            count_in_s = _COUNT_IN_DELAY_S + state.playback_settings.count_in_bars * bar_s
            rhythm = replace(
                rhythm, tempo_map=TempoMap.from_bpm(rhythm.bpm, state.time_s + count_in_s)
            )
        self._store(None, rhythm, TempoSource.USER)

    def _ignore_edit(self) -> None:
        """Correcting a note must not move the grid."""
        self._revision_count, self._has_new_edit = self._state.timeline.revision_count, True

    def _check_revisions(self) -> None:
        revision_count = self._state.timeline.revision_count
        self._is_outdated |= revision_count != self._revision_count
        self._revision_count = revision_count

    def _start_derivation(self) -> None:
        if self._is_outdated and self._state.timeline.note_count and not self._is_restored:
            stored = self._read_stored()
            take = self._state.timeline.take.copy_intervals()  # the thread needs its own copy
            content, metre = (
                self._state.take_info.midi_content,
                stored.time_signature if stored else None,
            )
            self._future = self._executor.submit(
                _derive_rhythm, take, content, self._typed_bpm, metre
            )
            self._is_outdated = False

    def _finish_derivation(self) -> None:
        future, self._future = self._future, None
        if future:
            self._derived = future.result()
            self._update_rhythm()

    def _read_stored(self, key: str = RHYTHM_PROPERTY) -> Rhythm | None:
        """Return None also for an invalid value, which remains stored until the user's change."""
        with suppress(RtamtError):
            return Rhythm.from_dict(self._state.timeline.take.properties.get(key, {}))
        return None

    def _update_rhythm(self) -> None:
        state = self._state
        if state.take_info.id != self._take_id:
            self._take_id, self._revision_count = state.take_info.id, 0
            self._derived = self._future = None
            self._is_clicking = self._has_new_edit = False
            if restored := self._read_stored(_DERIVED_PROPERTY):
                is_from_file = state.timeline.take.properties[_DERIVED_PROPERTY].get("is_from_file")
                self._derived = restored, TempoSource.FILE if is_from_file else TempoSource.ESTIMATE
            self._is_restored = restored is not None
            if state.rhythm and self.source in (TempoSource.TYPED, TempoSource.USER):
                self._click_rhythm = replace(state.rhythm, key=None, quantization=None)
        derived, source = self._derived or (None, TempoSource.ESTIMATE)
        if rhythm := self._read_stored():
            properties = state.timeline.take.properties
            stored_source, end_s = properties.get(_SOURCE_PROPERTY), properties.get(_END_PROPERTY)
            source = next((each for each in TempoSource if each == stored_source), TempoSource.USER)
            has_grown = (
                isinstance(end_s, int | float) and state.timeline.end_s > end_s + _MIN_GROWTH_S
            )
            if derived and has_grown and source in _FITTED_SOURCES:
                fitted = replace(rhythm, tempo_map=derived.tempo_map)
                rhythm = fitted.replace_tempo(rhythm.bpm) if source is TempoSource.TYPED else fitted
            rhythm = replace(rhythm, key=rhythm.key or (derived.key if derived else None))
        if (rhythm or derived, source) != (state.rhythm, self.source):
            state.rhythm, self.source = rhythm or derived, source
            self.rhythm_changed.emit()


def _derive_rhythm(
    take: Take, midi_content: bytes | None, bpm: float | None, time_signature: TimeSignature | None
) -> tuple[Rhythm, TempoSource]:
    if midi_content:
        from rtamt.midi.rhythm_reader import decode_rhythm  # symusic is loaded only for files

        if rhythm := decode_rhythm(midi_content):
            return rhythm, TempoSource.FILE
    return _estimate_rhythm(take, bpm, time_signature), TempoSource.ESTIMATE


def _estimate_rhythm(
    take: Take, bpm: float | None = None, time_signature: TimeSignature | None = None
) -> Rhythm:
    from rtamt.rhythm.estimation import estimate_rhythm  # SciPy would delay the app's start

    return estimate_rhythm(take, bpm, time_signature)
