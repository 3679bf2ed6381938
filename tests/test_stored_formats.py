"""Files from earlier releases still load completely. The fixtures are never rewritten."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
import torch

from rtamt import RtamtError, transcribe
from rtamt.demo import DEMO_AUDIO
from rtamt.engine.model import SHIPPED_MODEL
from rtamt.evaluation.metrics import compute_note_score
from rtamt.live.journal import Journal, get_takes_directory
from rtamt.live.take_properties import read_properties
from rtamt_training.checkpoint import load_checkpoint, load_ema_model

FIXTURE_DIRECTORY = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_model_transcribes_demo(demo_labels, version):
    notes = transcribe(
        DEMO_AUDIO, model=FIXTURE_DIRECTORY / f"model-{version}.onnx"
    ).to_note_table()
    assert compute_note_score(demo_labels, notes).f1 > 60


def test_checkpoint_version_1_exports_stored_model(tmp_path):
    exported = load_ema_model(load_checkpoint(FIXTURE_DIRECTORY / "checkpoint-1.pt")).export()
    stored = onnx.load(FIXTURE_DIRECTORY / "model-1.onnx")
    weights = [
        {tensor.raw_data for tensor in model.graph.initializer} for model in (exported, stored)
    ]
    assert len(weights[0] & weights[1]) > 20
    onnx.save(exported, tmp_path / "model.onnx")
    actual, expected = (
        transcribe(DEMO_AUDIO, model=path).to_note_table()
        for path in (tmp_path / "model.onnx", FIXTURE_DIRECTORY / "model-1.onnx")
    )
    assert compute_note_score(expected, actual).f1 > 90  # the exporter's thresholds may change


def test_shipped_checkpoint_exports_shipped_model(tmp_path):
    checkpoint = load_checkpoint(Path(__file__).parents[1] / "training/shipped.pt")
    onnx.save(load_ema_model(checkpoint).export(), tmp_path / "model.onnx")
    assert transcribe(DEMO_AUDIO, model=tmp_path / "model.onnx") == transcribe(DEMO_AUDIO)


def test_journal_version_1_with_truncated_last_line_is_recovered():
    get_takes_directory().mkdir(parents=True)
    shutil.copy(FIXTURE_DIRECTORY / "take-1.journal", get_takes_directory())
    (journal,) = Journal.find_abandoned()
    assert [(note.pitch, note.velocity, note.offset_s) for note in journal.take] == [
        (60, 66, 1.5),
        (64, 50, None),
    ]
    assert [(press.onset_s, press.offset_s) for press in journal.take.pedal] == [(1.2, 2.0)]
    assert journal.save() == get_takes_directory() / "take-1.mid"


def test_journal_version_2_has_complete_edits_only():
    get_takes_directory().mkdir(parents=True)
    shutil.copy(FIXTURE_DIRECTORY / "take-2.journal", get_takes_directory())
    (journal,) = Journal.find_abandoned()
    assert [(note.pitch, note.confidence) for note in journal.take] == [(60, 0.55), (64, 1)]
    assert len(journal.take.pedal) == 1
    assert read_properties(journal.save())["comment"] == "Étude"


def test_properties_version_1_are_read():
    assert read_properties(FIXTURE_DIRECTORY / "take-1.mid") == {"comment": "Étude"}


def test_newer_format_versions_are_rejected_and_preserved(tmp_path):
    model = onnx.load(SHIPPED_MODEL)
    onnx.helper.set_model_props(model, {"rtamt": json.dumps({"version": 99})})
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(RtamtError, match="newer rtamt"):
        transcribe(DEMO_AUDIO, model=tmp_path / "model.onnx")
    torch.save({"rtamt_checkpoint": 99}, tmp_path / "checkpoint.pt")
    with pytest.raises(RtamtError, match="newer rtamt"):
        load_checkpoint(tmp_path)
    get_takes_directory().mkdir(parents=True)
    (get_takes_directory() / "new.journal").write_text('{"rtamt_journal": 99}\note')
    assert Journal.find_abandoned() == [] and (get_takes_directory() / "new.journal").exists()
