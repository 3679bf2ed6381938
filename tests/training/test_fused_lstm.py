from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from tests.support.fused_lstm import compute_relative_errors


def test_fused_lstm_outputs_and_gradients_equal_those_of_torch(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # read when Triton is first imported
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        forward_only, bidirectional = executor.map(compute_relative_errors, (False, True))
    assert all(error < 0.01 for error in forward_only + bidirectional)
