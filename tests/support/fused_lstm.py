"""Compare the fused LSTM with torch's, in a process that starts with TRITON_INTERPRET=1."""

import torch

from rtamt_training.models.two_stage.layers import Lstm


def compute_relative_errors(bidirectional):
    """Return the errors of the output, of each gradient and of any next state."""
    from rtamt_training.models.two_stage.fused_lstm import run_fused_lstm

    torch.manual_seed(0)
    lstm, inputs = Lstm(24, 16, bidirectional=bidirectional), torch.randn(5, 32, 24).bfloat16()
    state = None if bidirectional else (0.3 * torch.randn(1, 32, 16), torch.randn(1, 32, 16))
    expected, expected_state = lstm(inputs.requires_grad_(), state)
    with torch.autocast("cpu", torch.bfloat16):
        actual, actual_state = run_fused_lstm(lstm, inputs, state)
    output_grads = torch.randn_like(expected)
    actual_grads, expected_grads = (
        torch.autograd.grad(output, [inputs, *lstm.parameters()], output_grads)
        for output in (actual, expected)
    )
    pairs = [(actual, expected), *zip(actual_grads, expected_grads, strict=True)]
    if state:
        pairs += zip(actual_state, expected_state, strict=True)
    return [
        ((fused.float() - reference.float()).norm() / reference.float().norm()).item()
        for fused, reference in pairs
    ]
