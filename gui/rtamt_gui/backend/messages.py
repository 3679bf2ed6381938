"""Commands from the UI process to the backend process, and messages in the other direction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from rtamt.editing.merge import Transcription
from rtamt.engine.snr import SnrReading
from rtamt.live.settings import LiveSettings, SessionStatus
from rtamt.notes.take import Change, Revision, Take
from rtamt.rhythm.rhythm import Rhythm
from rtamt.robustness.room.procedure import RecordingPart
from rtamt.robustness.room.result import RoomCheck

SAVE_FAILED_STATUS = 3  # the backend's exit status; an uncaught exception gives 1
UNSAVED_TAKE_MESSAGE = "Save or discard this take first."


@dataclass(frozen=True, slots=True)
class NoiseSettings:
    source: str | Path = "white"  # a key of `COLOUR_EXPONENTS`, or an audio file
    snr_db: float = 6


@dataclass(frozen=True, slots=True)
class ApplySettings:
    settings: LiveSettings
    noise: NoiseSettings | None = None
    save_audio: bool = False
    output_device: str | None = None  # for playback; None for the system's default


@dataclass(frozen=True, slots=True)
class OpenFile:
    path: Path  # a recording to transcribe, or a MIDI file to show


@dataclass(frozen=True, slots=True)
class ReplayTake:
    start_s: float
    has_count_in: bool = True  # false for a seek


@dataclass(frozen=True, slots=True)
class PlaybackSettings:
    speed: float = 1.0
    crossfade: float = 0.0  # from the notes alone, 0, to the recorded audio alone, 1
    loop_s: tuple[float, float] | None = None
    has_piano: bool = True
    sends_midi: bool = True
    rhythm: Rhythm | None = None  # gives the beats, and quantises the notes
    has_metronome: bool = False
    count_in_bars: int = 0


@dataclass(frozen=True, slots=True)
class SaveAudio:
    path: Path  # a WAV or FLAC file


@dataclass(frozen=True, slots=True)
class MarkExported:
    """The user has exported the first `revision_count` revisions of the take."""

    journal_path: Path | None  # identifies the take
    revision_count: int


@dataclass(frozen=True, slots=True)
class RestoreTake:
    """The UI's copy of the take, for a backend process that replaces an ended one."""

    take_info: TakeInfo
    take: Take
    is_exported: bool
    edited_ids: frozenset[int] = frozenset()
    has_user_edits: bool = False  # then even the copy of a MIDI file must be saved


@dataclass(frozen=True, slots=True)
class EditTake:
    """One edit, which the UI has already applied to its copy of the take."""

    take_id: UUID
    changes: Sequence[Change]
    is_by_user: bool = True  # false for a merged `Retranscribed`


@dataclass(frozen=True, slots=True)
class RecordRoom:
    parts: list[RecordingPart]  # none cancels a room check


class CommandType(Enum):
    LISTEN = auto()
    STOP = auto()
    PANIC = auto()
    DEMO = auto()
    NEW_TAKE = auto()
    DISCARD_TAKE = auto()
    QUIT = auto()


Command = (
    ApplySettings
    | OpenFile
    | ReplayTake
    | PlaybackSettings
    | SaveAudio
    | MarkExported
    | EditTake
    | RecordRoom
    | CommandType
)


@dataclass(frozen=True, slots=True)
class BackendState:
    """A periodic snapshot, which supersedes all earlier ones."""

    status: SessionStatus
    timestamp_s: float  # from `time.perf_counter`, whose origin is the same in all processes
    transcribing: bool = False
    progress: float | None = None  # from 0 to 1; None if the file declares no duration
    retranscription_progress: float | None = None  # None unless one is pending
    speed: float = 1.0  # of `status.time_s`
    capture_origin_s: float | None = None  # `time.perf_counter` at take time 0, while listening


@dataclass(frozen=True, slots=True)
class PlaybackEnded:
    position_s: float | None  # of a pause; None at the end of the take


@dataclass(frozen=True, slots=True)
class TakeInfo:
    """Announces a new take, to which all following revisions belong."""

    title: str
    from_microphone: bool
    journal_path: Path | None = None  # None if the take is a copy of a file
    source_path: Path | None = None  # the opened recording or MIDI file
    midi_content: bytes | None = None  # an opened MIDI file, including tracks and tempo
    properties: dict[str, Any] = field(default_factory=dict)  # of a reopened take
    id: UUID = field(default_factory=uuid4)


@dataclass(frozen=True, slots=True)
class Retranscribed:
    """A new transcription of the take. The UI merges it with the edits, and sends `EditTake`."""

    take_id: UUID
    transcription: Transcription


@dataclass(frozen=True, slots=True)
class JournalCreated:
    """The first edit of a take without a journal has created one."""

    path: Path


@dataclass(frozen=True, slots=True)
class NoteDetected:
    """The level of a live note-on, for calibration."""

    level_db: float


@dataclass(frozen=True, slots=True)
class FileMeasured:
    """The readings of a whole recording, once its transcription has ended."""

    snr: SnrReading
    tuning_hz: float | None


@dataclass(frozen=True, slots=True)
class RoomCheckProgress:
    part_index: int  # after the last part, the analysis runs
    elapsed_s: int  # of that part


@dataclass(frozen=True, slots=True)
class TakeSaved:
    """A take was written to the takes directory."""

    path: Path
    note_count: int
    interrupted: bool


@dataclass(frozen=True, slots=True)
class WaitingForStorage:
    """The backend delays its exit, because no location for the take is writable."""


@dataclass(frozen=True, slots=True)
class InfoMessage:
    text: str


class ErrorSource(Enum):
    MODEL = auto()
    NOISE = auto()
    AUDIO = auto()
    ROOM_CHECK = auto()
    OTHER = auto()


@dataclass(frozen=True, slots=True)
class ErrorMessage:
    text: str
    source: ErrorSource = ErrorSource.OTHER  # the setting that did not take effect
    model: Path | None = None  # the model that remains in use


BackendMessage = (
    Revision
    | BackendState
    | PlaybackEnded
    | TakeInfo
    | Retranscribed
    | JournalCreated
    | NoteDetected
    | FileMeasured
    | RoomCheckProgress
    | RoomCheck
    | TakeSaved
    | WaitingForStorage
    | InfoMessage
    | ErrorMessage
)
