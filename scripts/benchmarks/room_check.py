"""Fit the room check's accuracy estimate to the shipped model, or measure the whole check.

Give `measure` other pianos and noises than `fit`. It exits with an error above a target.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from rtamt.cli.console import print_table
from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.evaluation.dataset import find_labelled_recordings
from rtamt.evaluation.metrics import compute_note_score, match_notes
from rtamt.options import Options
from rtamt.robustness.room.accuracy_estimate import ACCURACY_FIT_PATH, AccuracyFit, Example
from rtamt.robustness.room.accuracy_features import compute_features, compute_max_f1
from rtamt.robustness.room.acoustics import detect_music
from rtamt.robustness.room.check import check_room
from rtamt.robustness.room.observation import observe_audio
from rtamt.robustness.room.result import AccuracyEstimate, RoomCheck
from rtamt.utils.atomic_write import write_atomically
from scripts.benchmarks.room_cases import (
    CaseSource,
    Condition,
    RoomCase,
    list_audio_files,
    sample_recording,
)
from scripts.benchmarks.room_folds import FOLD_COUNT, create_fold

TARGET_MEAN_ERROR, TARGET_MAX_EXCESS = 3, 10  # points of F1
FIRST_FIT_SEED = 1000  # the features were chosen on lower seeds
SOFTER_DB = (0, 10, 15)  # than the playing in the check
TOPICS_BY_FAULT = {
    Condition.MUSIC: {"background_music"},
    Condition.TUNING: {"tuning"},
    Condition.CLIPPING: {"clipping"},
    Condition.REVERBERATION: {"reverberation"},
    Condition.AUTOMATIC_GAIN: {"noise_changed"},
    Condition.NOISE_SUPPRESSION: {"gate", "noise_changed"},
    Condition.NARROW_BAND: {"narrow_band"},
}


@dataclass(frozen=True, slots=True)
class Outcome:
    condition: Condition
    expected: AccuracyEstimate | None
    f1: float

    @property
    def error(self) -> float:
        return (self.expected.median if self.expected else 0) - self.f1


@dataclass(frozen=True, slots=True)
class Measurement(Outcome):
    check: RoomCheck
    correct_levels_db: list[float]  # of the correctly transcribed notes


@dataclass(frozen=True, slots=True)
class FitCase:
    fold_index: int
    condition: Condition
    example: Example
    max_f1: float
    is_music_named: bool


def observe_fit_cases(folds: Sequence[CaseSource], case_count: int) -> Iterator[FitCase]:
    # The folds' pianos vary in tuning, and one a semitone off needs no regression.
    conditions = [condition for condition in Condition if condition is not Condition.TUNING]
    for index in range(case_count):
        fold_index, condition = index % len(folds), conditions[index % len(conditions)]
        case = folds[fold_index].create_case(condition, FIRST_FIT_SEED + index)
        quiet, playing = (case.quiet, SAMPLE_RATE_HZ), (case.playing, SAMPLE_RATE_HZ)
        room = observe_audio(quiet, Options())
        piano = observe_audio(playing, Options(), run_stage2=True)
        if piano.onsets:
            f1 = compute_note_score(case.labels, piano.live_take.to_note_table()).f1
            example = Example(compute_features(piano, playing), f1, condition in TOPICS_BY_FAULT)
            max_f1 = compute_max_f1(room, piano)
            yield FitCase(fold_index, condition, example, max_f1, detect_music(*quiet))


def cross_validate(cases: Sequence[FitCase]) -> Iterator[Outcome]:
    for fold_index in range(FOLD_COUNT):
        fit = AccuracyFit.from_examples([c.example for c in cases if c.fold_index != fold_index])
        for case in (case for case in cases if case.fold_index == fold_index):
            expected = fit.estimate_accuracy(case.example.features, case.max_f1, snr_db=0)
            yield Outcome(case.condition, expected, case.example.f1)


def run_fit(folds: Sequence[CaseSource], case_count: int) -> None:
    cases = list(observe_fit_cases(folds, case_count))
    fit = AccuracyFit.from_examples([case.example for case in cases])
    write_atomically(ACCURACY_FIT_PATH, fit.encode())
    print(f'Fitted "{ACCURACY_FIT_PATH}" to {len(cases)} cases. By cross-validation:')
    print_accuracy(list(cross_validate(cases)))
    for has_music, title in ((True, "with"), (False, "without")):
        is_named = [
            c.is_music_named for c in cases if (c.condition is Condition.MUSIC) == has_music
        ]
        print(f"Music is detected in {sum(is_named)} of {len(is_named)} cases {title} it.")


def measure_case(case: RoomCase) -> Measurement:
    quiet, key, playing = ((part, SAMPLE_RATE_HZ) for part in (case.quiet, case.key, case.playing))
    observation = observe_audio(playing, Options())
    notes = observation.live_take.to_note_table()
    levels_db = {onset.id: onset.level_db for onset in observation.onsets}
    correct_rows = match_notes(case.labels, notes)[:, 1].tolist()
    check = check_room(quiet, playing, key=key)
    return Measurement(
        case.condition,
        check.expected_accuracy,
        compute_note_score(case.labels, notes).f1,
        check,
        [levels_db[observation.live_take[row].id] for row in correct_rows],
    )


def print_accuracy(outcomes: Sequence[Outcome]) -> None:
    groups = {str(c): [o for o in outcomes if o.condition is c] for c in Condition}
    rows = []
    for name, group in (groups | {"all": list(outcomes)}).items():
        if group:
            errors = np.array([outcome.error for outcome in group])
            f1 = np.mean([outcome.f1 for outcome in group])
            figures = (f"{x:.1f}" for x in (f1, errors.mean(), abs(errors).mean(), errors.max()))
            rows.append([name, len(group), *figures, np.sum(errors > TARGET_MAX_EXCESS)])
    titles = ["F1", "Bias", "Mean error", "Most too high", f"Over {TARGET_MAX_EXCESS}"]
    print_table(["Condition", "Cases", *titles], rows)
    is_covered = [
        expected.low <= outcome.f1 <= expected.high
        for outcome in outcomes
        if (expected := outcome.expected) and expected.high
    ]
    print(f"The stated range contains the F1 in {np.mean(is_covered):.0%} of the cases.")


def print_detection(measurements: Sequence[Measurement]) -> None:
    rows = []
    for fault, topics in TOPICS_BY_FAULT.items():
        is_named = np.array([bool(topics & m.check.advice.keys()) for m in measurements])
        has_fault = np.array([m.condition is fault for m in measurements])
        has_none = np.array([m.condition not in TOPICS_BY_FAULT for m in measurements])
        rows.append([fault, *(f"{sum(is_named[s])} of {sum(s)}" for s in (has_fault, has_none))])
    print_table(["Fault", "Named", "Named without a fault"], rows)


def print_gate(measurements: Sequence[Measurement]) -> None:
    gates = [(m, m.check.gate) for m in measurements if m.check.gate]
    margins_db = np.array([db - gate.level_db for m, gate in gates for db in m.correct_levels_db])
    print(
        f"The check offers a gate in {len(gates)} cases. It removes "
        f"{sum(gate.removed_note_count for _, gate in gates)} of their "
        f"{sum(m.check.false_note_count for m, _ in gates)} false notes; all cases have "
        f"{sum(m.check.false_note_count for m in measurements)}."
    )
    for softer_db in SOFTER_DB:
        lost_count = np.sum(margins_db < softer_db)
        print(
            f"{softer_db} dB softer, {lost_count} of {len(margins_db)} correct notes are below it."
        )


def run_measurement(source: CaseSource, case_count: int) -> None:
    measurements = [
        measure_case(source.create_case(condition, seed))
        for seed, condition in zip(range(case_count), cycle(Condition))
    ]
    for print_report in (print_accuracy, print_detection, print_gate):
        print_report(measurements)
    mean_error = np.mean([abs(measurement.error) for measurement in measurements])
    max_excess = max(m.error for m in measurements if m.condition in TOPICS_BY_FAULT)
    if mean_error > TARGET_MEAN_ERROR or max_excess > TARGET_MAX_EXCESS:
        sys.exit(
            f"The mean error is {mean_error:.1f} (target {TARGET_MEAN_ERROR}), and a fault's "
            f"estimate is up to {max_excess:.1f} too high (target {TARGET_MAX_EXCESS})."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("fit", "measure"))
    parser.add_argument(
        "data", type=Path, help="to fit, the trainer's data; to measure, labelled recordings"
    )
    parser.add_argument("--noise", type=Path, nargs="+", required=True, help="files or directories")
    parser.add_argument("--music", type=Path, nargs="+", required=True, help="the same, of music")
    parser.add_argument("--keys", type=Path, nargs="+", default=[], help="A4s, for `measure`")
    parser.add_argument("--cases", type=int, help="by default 225 to fit and 120 to measure")
    arguments = parser.parse_args()
    noise, music, keys = map(list_audio_files, (arguments.noise, arguments.music, arguments.keys))
    if arguments.action == "fit":
        if min(len(noise), len(music)) < FOLD_COUNT:
            parser.error(f"fit needs at least {FOLD_COUNT} files each in --noise and --music")
        folds = [create_fold(arguments.data, noise, music, index) for index in range(FOLD_COUNT)]
        run_fit(folds, arguments.cases or 225)
    elif keys:
        sample_playing = partial(sample_recording, find_labelled_recordings(arguments.data)[0])
        run_measurement(CaseSource(sample_playing, noise, music, keys), arguments.cases or 120)
    else:
        parser.error("measure needs --keys")


if __name__ == "__main__":
    main()
