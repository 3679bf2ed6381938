import json
import os
import re
import subprocess
import sys
from math import inf
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rtamt
from rtamt.midi.writers import save_reference
from rtamt.robustness.sweep.results import RunSettings
from tests.support.command import invoke_cli
from tests.support.labelled_audio import SAMPLE_RATE_HZ, generate_white_noise

API_PAGE = Path(__file__).parents[2] / "docs" / "api.md"


@pytest.fixture(scope="module")
def excerpt(demo_samples):
    return demo_samples[: 2 * SAMPLE_RATE_HZ]


def test_transcribe_array_matches_file(excerpt, tmp_path):
    rtamt.save_audio(excerpt, SAMPLE_RATE_HZ, str(path := tmp_path / "a.wav"))
    samples, sample_rate_hz = rtamt.read_audio(str(path))
    fractions = []
    take = rtamt.transcribe(samples, sample_rate=sample_rate_hz, on_progress=fractions.append)
    assert len(take) > 3 and fractions == [0.5, 1]
    assert rtamt.score_notes(rtamt.transcribe(path=path), take)["note_with_offset"].f1 == 100


@pytest.mark.parametrize(
    ("audio", "sample_rate_hz", "message"),
    [
        (np.zeros(9), None, "needs its rate"),
        (np.zeros(9), 0, "Invalid sample_rate"),
        (np.zeros((9, 2)), 8000, "one channel"),
        ("a.wav", 8000, "only for an array"),
    ],
)
def test_transcribe_invalid_audio_raises(audio, sample_rate_hz, message):
    with pytest.raises(rtamt.RtamtError, match=message):
        rtamt.transcribe(audio, sample_rate=sample_rate_hz)


@given(st.floats(-6, 40), st.integers(0, 2**64))
def test_add_noise_gives_snr_and_keeps_level(snr_db, seed):
    clean = generate_white_noise(2 * SAMPLE_RATE_HZ) / 20
    mixture = rtamt.add_noise(clean, SAMPLE_RATE_HZ, snr_db, seed=seed)
    piano = clean * (mixture @ clean) / (clean @ clean)
    assert 20 * np.log10(piano.std() / (mixture - piano).std()) == pytest.approx(snr_db, abs=0.6)
    assert mixture.std() == pytest.approx(clean.std(), rel=0.01)
    assert (mixture == rtamt.add_noise(clean, SAMPLE_RATE_HZ, snr_db, seed=seed)).all()


def test_tuning_reaches_sweep_and_evaluate(excerpt, tmp_path):
    """Played a semitone flat, the excerpt matches its labels only at the matching tuning."""
    ratio = 415 / 440
    rtamt.save_audio(excerpt, SAMPLE_RATE_HZ * ratio, tmp_path / "in/a.wav")
    options = rtamt.Options(tuning_hz=415)
    take = rtamt.transcribe(tmp_path / "in/a.wav", options=options)
    rtamt.save_take(take, tmp_path / "in/a.reference.mid")
    f1_scores = []
    for tuning in ([], ["--tuning", 415]):
        document = json.loads(invoke_cli("evaluate", tmp_path / "in", "--json", *tuning).stdout)
        invoke_cli("sweep", tmp_path / "in", "--snr", "clean", "-o", tmp_path, "--force", *tuning)
        f1_scores += [document["scores"]["note"]["f1"], rtamt.read_results(tmp_path)[0].score.f1]
    assert max(f1_scores[:2]) < 50 and min(f1_scores[2:]) > 90
    (row,) = rtamt.sweep_noise(tmp_path / "in", tmp_path, snrs_db=[inf], tuning_hz=415, seed=2)
    assert row.settings == RunSettings(document["mode"], 2, 0, 415, rtamt.__version__)


def test_sweep_noise_raises_the_cause_of_a_failure(tmp_path):
    (tmp_path / "a.wav").write_text("no audio")
    rtamt.save_take(rtamt.Take(), tmp_path / "a.reference.mid")
    with pytest.raises(rtamt.RtamtError, match=r"a\.wav"):
        rtamt.sweep_noise(tmp_path, tmp_path / "out", snrs_db=[0])


@pytest.mark.skipif(sys.platform == "win32", reason="the command is a shell script")
def test_manual_example_runs_verbatim(excerpt, tmp_path):
    section = API_PAGE.read_text(encoding="utf-8").partition("## Measuring in noise")[2]
    (tmp_path / "example.py").write_text(re.findall(r"```python\n(.*?)```", section, re.DOTALL)[0])
    rtamt.save_audio(excerpt, SAMPLE_RATE_HZ, audio_path := tmp_path / "recordings/etude.flac")
    save_reference(rtamt.transcribe(audio_path), audio_path.with_suffix(".mid"))
    # Transkun is no dependency, so a command that copies the labels runs under its name.
    (command_path := tmp_path / "transkun").write_text(
        f'#!/bin/sh\ntest -s "$1" && cp "{audio_path.with_suffix(".mid")}" "$2"\n'
    )
    command_path.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(
        [sys.executable, "example.py"], cwd=tmp_path, env=environment, text=True
    )
    f1, *rows = output.splitlines()
    assert float(f1) > 50
    assert sorted(row.split()[0] for row in rows) == ["Transkun"] * 2 + ["rtamt"] * 2
    assert min(float(row.split()[-1]) for row in rows) > 30
    assert (tmp_path / "noisy.flac").exists() and (tmp_path / "noisy.mid").exists()
