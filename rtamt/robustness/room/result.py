"""The result of a room check. The app's UI process imports it, so it loads no model."""

from dataclasses import dataclass

from rtamt.engine.snr import SnrReading
from rtamt.robustness.room.advice import generate_advice


@dataclass(frozen=True, slots=True)
class AccuracyEstimate:
    """Note F1 as percentages: the estimate, and a range that holds 8 of 10 similar cases."""

    low: float
    median: float
    high: float
    at_snr_db: float  # the nearest SNR that the fit covers
    matches_model: bool  # whether the estimate was fitted to the model in use

    def to_dict(self) -> dict[str, float | bool]:
        """Return the estimate under its JSON keys."""
        return {
            "low": self.low,
            "median": self.median,
            "high": self.high,
            "at_snr_db": self.at_snr_db,
            "of_these_weights": self.matches_model,
        }


@dataclass(frozen=True, slots=True)
class Tuning:
    frequency_hz: float  # of A4
    setting_hz: float | None  # the best `Options.tuning_hz`
    error_cents: float  # from the tuning that the engine used during the check
    is_supported: bool  # whether the engine can be set to `frequency_hz`
    alternative_hz: float | None  # a semitone away; None once a named key has excluded it

    @property
    def is_confirmed(self) -> bool:
        return self.alternative_hz is None


@dataclass(frozen=True, slots=True)
class LevelGate:
    level_db: float  # the best `Options.gate_db`
    removed_note_count: int  # of the false notes in the quiet part


@dataclass(frozen=True, slots=True)
class RoomCheck:
    """The measurements of a room. Levels are in dBFS."""

    quiet: SnrReading
    playing: SnrReading
    quiet_s: float
    false_note_count: int
    peak_db: float | None
    clipped_fraction: float
    hum_hz: int | None
    expected_accuracy: AccuracyEstimate | None
    quiet_spectrum_db: dict[int, float]  # by the centre of each octave band, in Hz
    playing_spectrum_db: dict[int, float]
    has_piano_in_quiet: bool
    has_background_music: bool
    has_noise_gate: bool
    noise_change_db: float  # the noise during the playing, relative to the quiet part
    is_narrow_band: bool
    tuning: Tuning | None
    is_key_missing: bool  # a key was named, but not detected
    reverberation_s: float | None  # the time to decay by 60 dB; needs a recording of the key
    gate: LevelGate | None

    @property
    def false_notes_per_minute(self) -> float:
        return 60 * self.false_note_count / self.quiet_s

    @property
    def advice(self) -> dict[str, str]:
        """Messages by topic, the most important first. Empty if nothing needs changing."""
        return dict(generate_advice(self))
