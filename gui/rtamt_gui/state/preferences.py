"""The preferences in `settings.json`. Added noise and audio saving are never stored."""

import json
import reprlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from types import NoneType
from typing import Any

from filelock import FileLock
from platformdirs import user_config_path

from rtamt.errors import RtamtError
from rtamt.live.settings import LiveSettings
from rtamt.midi.port_names import strip_address
from rtamt.options import (
    MAX_DELAY_S,
    STEADY_DELAY_S,
    Calibration,
    Mode,
    Options,
)
from rtamt.utils.atomic_write import write_atomically
from rtamt_gui.state.viewport import DEFAULT_SPAN_S, MAX_SPAN_S, MIN_SPAN_S

SETTINGS_VERSION = 2
THEMES = ("system", "dark", "light")
_MAX_WINDOW_SIZE_PX = 100_000
_MAX_LEVEL_DB = 200
MAX_DELAY_MS = round(MAX_DELAY_S * 1000)


@dataclass(frozen=True, slots=True)
class Preferences:
    device: str | None = None
    input_channel: int | None = None
    port: str | None = None
    midi_channel: int = 1
    output_device: str | None = None
    mode: str = Mode.FASTEST.value
    delay_ms: int = round(STEADY_DELAY_S * 1000)
    model: str | None = None
    sensitivity: float = 0.0
    calibration_db: tuple[float, float] | None = None  # soft and loud
    extend_notes: bool = False
    tuning_hz: float | None = None
    follow_clock: bool = False
    clock_port: str | None = None
    show_sidebar: bool = True
    has_offered_room_check: bool = False
    theme: str = THEMES[0]
    span_s: float = DEFAULT_SPAN_S
    width_px: int = 1280
    height_px: int = 820

    def to_live_settings(self, gate_db: float | None = None) -> LiveSettings:
        """Return the session's settings. Raise `RtamtError` if a value is out of range."""
        calibration = Calibration(*self.calibration_db) if self.calibration_db else None
        return LiveSettings(
            device=self.device,
            input_channel=self.input_channel,
            port=self.port,
            midi_channel=self.midi_channel,
            mode=Mode(self.mode),
            delay_s=self.delay_ms / 1000,
            model=Path(self.model) if self.model else None,
            options=Options(
                self.sensitivity, calibration, self.extend_notes, self.tuning_hz, gate_db
            ),
        )


@dataclass(frozen=True, slots=True)
class _StoredField:
    attribute: str  # of `Preferences`
    json_types: tuple[type, ...]


_OPTIONAL_TEXT, _NUMBER = (str, NoneType), (int, float)
# The keys are the file format. They stay the same if an attribute is renamed.
_FIELDS_BY_KEY = {
    "device": _StoredField("device", _OPTIONAL_TEXT),
    "input_channel": _StoredField("input_channel", (int, NoneType)),
    "port": _StoredField("port", _OPTIONAL_TEXT),
    "midi_channel": _StoredField("midi_channel", (int,)),
    "output_device": _StoredField("output_device", _OPTIONAL_TEXT),
    "mode": _StoredField("mode", (str,)),
    "delay_ms": _StoredField("delay_ms", (int,)),
    "model": _StoredField("model", _OPTIONAL_TEXT),
    "sensitivity": _StoredField("sensitivity", _NUMBER),
    "calibration_db": _StoredField("calibration_db", (list, NoneType)),
    "extend_notes": _StoredField("extend_notes", (bool,)),
    "tuning_hz": _StoredField("tuning_hz", (*_NUMBER, NoneType)),
    "follow_clock": _StoredField("follow_clock", (bool,)),
    "clock_port": _StoredField("clock_port", _OPTIONAL_TEXT),
    "show_sidebar": _StoredField("show_sidebar", (bool,)),
    "has_offered_room_check": _StoredField("has_offered_room_check", (bool,)),
    "theme": _StoredField("theme", (str,)),
    "span_s": _StoredField("span_s", _NUMBER),
    "width": _StoredField("width_px", (int,)),
    "height": _StoredField("height_px", (int,)),
}


class _CorruptSettingsError(RtamtError):
    pass


class PreferencesStore:
    """Writes only changed keys, so that two instances of the app preserve each other's changes."""

    def __init__(self) -> None:
        self.path = user_config_path("rtamt", appauthor=False) / "settings.json"
        self.load_error: str | None = None
        self.preferences = Preferences()
        try:
            self.preferences = _decode_preferences(self._read_document())
        except RtamtError as error:
            self.load_error = str(error)

    def save(self, preferences: Preferences) -> None:
        previous = _encode_preferences(self.preferences)
        changes = {
            key: value
            for key, value in _encode_preferences(preferences).items()
            if value != previous[key]
        }
        if not changes:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), timeout=2):
                document = {"version": SETTINGS_VERSION} | self._read_document() | changes
                write_atomically(self.path, json.dumps(document, indent=1).encode() + b"\n")
        except OSError as error:
            cause = error.strerror or "another program has locked it"
            raise RtamtError(f'Cannot save the settings in "{self.path}": {cause}.') from error
        self.preferences = preferences

    def _read_document(self) -> dict[str, Any]:
        try:
            try:
                return _parse_document(self.path.read_bytes(), self.path)
            except _CorruptSettingsError as error:
                backup_path = self.path.with_stem(
                    f"settings damaged {datetime.now():%Y-%m-%d %H%M%S%f}"
                )
                self.path.rename(backup_path)
                raise RtamtError(
                    f"The settings file was damaged ({error}), so rtamt uses its defaults. "
                    f'The old file is now "{backup_path}".'
                ) from error
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise RtamtError(
                f'Cannot read the settings "{self.path}": {error.strerror}.'
            ) from error


def _parse_document(content: bytes, path: Path) -> dict[str, Any]:
    """Parse and validate the `content` of `path`, and migrate it to the current version."""
    try:
        document: dict[str, Any] = json.loads(content)
        is_newer = document["version"] > SETTINGS_VERSION
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise _CorruptSettingsError("it is not JSON with a version") from error
    if is_newer:
        raise RtamtError(
            f'A newer rtamt wrote "{path}". This version uses its defaults and saves no settings. '
            "Upgrade rtamt, or delete the file."
        )
    for key in _FIELDS_BY_KEY:
        if key in document and not _is_valid_value(key, document[key]):
            value_text = reprlib.repr(document[key])
            raise _CorruptSettingsError(f'"{key}" has the invalid value {value_text}')
    if document["version"] == 1 and document.get("port"):  # it stored RtMidi's unstable name
        document["port"] = strip_address(document["port"])
    return document | {"version": SETTINGS_VERSION}


def _is_valid_value(key: str, value: Any) -> bool:
    """Check the JSON type and the app's own limits. `LiveSettings` and `Options` check the rest."""
    if type(value) not in _FIELDS_BY_KEY[key].json_types:
        return False
    if isinstance(value, str) and "\0" in value:
        return False
    try:
        preferences = _decode_preferences({key: value})
        preferences.to_live_settings()
    except RtamtError, TypeError, OverflowError:
        return False
    levels_db = preferences.calibration_db or ()
    return (
        preferences.theme in THEMES
        and MIN_SPAN_S <= preferences.span_s <= MAX_SPAN_S
        and 1 <= preferences.width_px <= _MAX_WINDOW_SIZE_PX
        and 1 <= preferences.height_px <= _MAX_WINDOW_SIZE_PX
        and all(type(level) in _NUMBER and abs(level) <= _MAX_LEVEL_DB for level in levels_db)
    )


def _encode_preferences(preferences: Preferences) -> dict[str, Any]:
    return {key: getattr(preferences, field.attribute) for key, field in _FIELDS_BY_KEY.items()}


def _decode_preferences(document: dict[str, Any]) -> Preferences:
    values: dict[str, Any] = {
        field.attribute: document[key] for key, field in _FIELDS_BY_KEY.items() if key in document
    }
    values["calibration_db"] = tuple(values.get("calibration_db") or ()) or None
    return Preferences(**values)
