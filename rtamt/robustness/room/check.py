"""Assess a room from recordings of it: without playing, with playing, and of one named key."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rtamt.audio.units import db_to_power, power_to_db
from rtamt.engine.snr import SnrCategory, SnrReading
from rtamt.errors import RtamtError
from rtamt.notes.events import NoteOn
from rtamt.options import STANDARD_TUNING_HZ, Options
from rtamt.robustness.room import acoustics, input_diagnostics
from rtamt.robustness.room.accuracy_estimate import AccuracyFit
from rtamt.robustness.room.accuracy_features import compute_features, compute_max_f1
from rtamt.robustness.room.level_gate import choose_level_gate
from rtamt.robustness.room.observation import AudioBuffer, Observation, observe_audio
from rtamt.robustness.room.procedure import NAMED_PITCH
from rtamt.robustness.room.result import AccuracyEstimate, RoomCheck, Tuning
from rtamt.robustness.room.tuning import (
    assess_tuning,
    find_first_key,
    find_key_strokes,
    fold_tuning_hz,
    measure_key_offset,
)

MIN_BUFFER_DURATION_S = 2
_MIN_PIANO_SNR_DB = 10.0  # other instruments rarely read higher
_SAME_PIANO_RANGE_DB = 8.0  # a piano this close to the playing's level is the user's own
_MAX_MEASURABLE_SNR_DB = 18.0  # above this, the model overestimates the noise during playing
_WRONG_PITCH_CENTS = 50


def check_room(
    quiet: AudioBuffer,
    playing: AudioBuffer,
    model: Path | None = None,
    options: Options | None = None,
    *,
    key: AudioBuffer | None = None,
    key_pitch: int | None = None,
) -> RoomCheck:
    """Measure a room, its microphone and its piano, and estimate the accuracy in `fastest` mode.

    Args:
        quiet: The room without playing, at least `MIN_BUFFER_DURATION_S` long.
        playing: The room with playing, at the same gain and of the same minimum duration.
        model: The model that false notes are counted with. All else uses the shipped one.
        options: The sensitivity and the tuning in use. The level gate is ignored.
        key: A few short strokes of one key, for the tuning's semitone and the reverberation.
        key_pitch: That key's MIDI note number, by default A4's. Without `key`, it names the first
            key in `playing`.
    """
    for name, audio in (("quiet part", quiet), ("playing", playing), ("key's recording", key)):
        if audio and (duration_s := len(audio[0]) / audio[1]) < MIN_BUFFER_DURATION_S:
            raise RtamtError(
                f"The {name} lasts {duration_s:.1f} s. "
                f"Record at least {MIN_BUFFER_DURATION_S} s; 15 s is recommended."
            )
    options = replace(options or Options(), gate_db=None)
    room, piano = observe_audio(quiet, options), observe_audio(playing, options, run_stage2=True)
    false_onsets = observe_audio(quiet, options, model).onsets if model else room.onsets
    if key and key_pitch is None:
        key_pitch = NAMED_PITCH
    tuning, key_onsets = _measure_tuning(piano, playing, key, key_pitch, options.tuning_hz)
    has_piano_in_quiet = _detect_own_piano(room, piano)
    has_background_music = not has_piano_in_quiet and acoustics.detect_music(*quiet)
    snr = _count_music_as_noise(room, piano) if has_background_music else piano.snr
    peak = float(np.ptp(playing[0])) / 2
    key_onsets_s = [onset.time_s for onset in key_onsets]
    return RoomCheck(
        quiet=room.snr if has_piano_in_quiet else _count_all_as_noise(room),
        playing=snr,
        quiet_s=room.duration_s,
        false_note_count=len(false_onsets),
        peak_db=power_to_db(peak**2) if peak else None,
        clipped_fraction=input_diagnostics.compute_clipped_fraction(playing[0]),
        hum_hz=input_diagnostics.detect_hum_hz(*quiet),
        expected_accuracy=_estimate_accuracy(room, piano, playing, snr, tuning, model),
        quiet_spectrum_db=acoustics.compute_octave_levels_db(*quiet),
        playing_spectrum_db=acoustics.compute_octave_levels_db(*playing),
        has_piano_in_quiet=has_piano_in_quiet,
        has_background_music=has_background_music,
        has_noise_gate=input_diagnostics.detect_noise_gate(*quiet),
        noise_change_db=_compute_noise_change_db(room, piano),
        is_narrow_band=input_diagnostics.detect_narrow_band(*playing),
        tuning=tuning,
        is_key_missing=key_pitch is not None and not (tuning and tuning.is_confirmed),
        reverberation_s=acoustics.measure_reverberation_s(*key, key_onsets_s) if key else None,
        gate=None if has_piano_in_quiet else choose_level_gate(room.onsets, piano.onsets),
    )


def _measure_tuning(
    piano: Observation,
    playing: AudioBuffer,
    key: AudioBuffer | None,
    key_pitch: int | None,
    used_hz: float | None,
) -> tuple[Tuning | None, list[NoteOn]]:
    """Return the tuning and the named key's onsets."""
    measured_hz, key_onsets, key_offset = piano.tuning_hz, [], None
    if key_pitch is not None:
        folded_hz = fold_tuning_hz(measured_hz or STANDARD_TUNING_HZ)
        observation = observe_audio(key or playing, Options(tuning_hz=folded_hz))
        find_onsets = find_key_strokes if key else find_first_key
        if key_onsets := find_onsets(observation.onsets, key_pitch):
            key_offset = key_onsets[0].pitch - key_pitch
        elif key:
            key_offset = measure_key_offset(*key, key_pitch, folded_hz)
        if key_offset is not None:
            measured_hz = measured_hz or observation.tuning_hz or STANDARD_TUNING_HZ
    return assess_tuning(measured_hz, key_offset, used_hz) if measured_hz else None, key_onsets


def _detect_own_piano(room: Observation, piano: Observation) -> bool:
    """The model also takes other instruments for a piano, so its SNR alone does not decide."""
    is_piano = (room.snr.snr_db or 0) > _MIN_PIANO_SNR_DB
    return is_piano and room.level_db > piano.level_db - _SAME_PIANO_RANGE_DB


def _count_all_as_noise(room: Observation) -> SnrReading:
    if room.snr.snr_db is None or room.snr.noise_db is None:
        return room.snr
    noise_db = room.snr.noise_db + power_to_db(1 + db_to_power(room.snr.snr_db))
    return SnrReading(None, noise_db, SnrCategory.NO_PIANO)


def _count_music_as_noise(room: Observation, piano: Observation) -> SnrReading:
    """Limit the model's SNR by the two parts' levels, since it counts some music as piano."""
    if piano.snr.snr_db is None or piano.level_db <= room.level_db:
        return piano.snr
    snr_db = power_to_db(db_to_power(piano.level_db - room.level_db) - 1)
    if snr_db >= piano.snr.snr_db:
        return piano.snr
    return SnrReading(snr_db, room.level_db, SnrCategory.from_snr(snr_db))


def _compute_noise_change_db(room: Observation, piano: Observation) -> float:
    """Return 0 unless both parts have an estimate of the noise that supports the change."""
    if piano.snr.snr_db is None or piano.snr.noise_db is None or room.snr.noise_db is None:
        return 0
    change_db = piano.snr.noise_db - room.snr.noise_db
    return min(change_db, 0) if piano.snr.snr_db > _MAX_MEASURABLE_SNR_DB else change_db


def _estimate_accuracy(
    room: Observation,
    piano: Observation,
    playing: AudioBuffer,
    snr: SnrReading,
    tuning: Tuning | None,
    model: Path | None,
) -> AccuracyEstimate | None:
    if snr.snr_db is None or not piano.onsets:
        return None
    estimate = AccuracyFit.load().estimate_accuracy(
        compute_features(piano, playing), compute_max_f1(room, piano), snr.snr_db, model
    )
    if tuning and abs(tuning.error_cents) > _WRONG_PITCH_CENTS:
        return replace(estimate, low=0, median=0, high=0 if tuning.is_confirmed else estimate.high)
    return estimate
