"""One training step: losses, gradients, the optimiser and the weights' moving average."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator
from torch import Tensor

from rtamt_training.models.base import Batch, State, Trainable
from rtamt_training.recipe import ScheduleConfig
from rtamt_training.train.batched_soap import BatchedSoap
from rtamt_training.train.cuda_graph import CudaGraphRunner, StepResult
from rtamt_training.train.optimiser import build_capturable_optimiser, build_optimiser

_INITIAL_LOSS_SCALE, _MAX_LOSS_SCALE = 64.0, 8192.0


@contextmanager
def _flush_denormals() -> Iterator[None]:
    """Gradients through time decay into denormal numbers, on which CPUs are very slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class TrainStep:
    """Runs eagerly, on any device and in any number of processes."""

    optimiser: torch.optim.Optimizer

    def __init__(
        self, model: Trainable, schedule: ScheduleConfig, accelerator: Accelerator
    ) -> None:
        self.model, self._schedule, self._accelerator = model, schedule, accelerator
        self.ema_model = copy.deepcopy(model).to(accelerator.device).eval()
        self.states: dict[int, State] = {}  # by stream index
        model.to(accelerator.device)
        self._weights, self._ema_weights = (
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (model, self.ema_model)
        )
        self._set_up()

    @_flush_denormals()
    def run(
        self, step: int, learning_rate: float, stream_index: int, batch: Batch
    ) -> dict[str, Tensor]:
        """Return the losses on the device, since reading them would synchronise it."""
        state = self.states.get(stream_index) or self.model.create_state(self._schedule.batch)
        losses, self.states[stream_index] = self._update(step, learning_rate, batch, state)
        # The average is short at first, so that it forgets the random initialisation.
        decay = min(self._schedule.average_decay, (step + 1) / (step + 10))
        torch._foreach_lerp_(self._ema_weights, self._weights, 1 - decay)
        return losses

    def _set_up(self) -> None:
        optimiser = build_optimiser(self.model, self._schedule)
        self._network, self.optimiser = self._accelerator.prepare(self.model, optimiser)

    def _update(self, step: int, learning_rate: float, batch: Batch, state: State) -> StepResult:
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate
        self.optimiser.zero_grad()
        device_type = self._accelerator.device.type
        with torch.autocast(device_type, torch.bfloat16, self._schedule.bfloat16):
            losses, state = self._network(batch, state)
        self._accelerator.backward(sum(losses.values()))
        self._accelerator.clip_grad_norm_(self.model.parameters(), self._schedule.gradient_clip)
        self.optimiser.step()
        losses = {name: loss.detach() for name, loss in losses.items()}
        return losses, [tensor.detach().float() for tensor in state]


class CompiledTrainStep(TrainStep):
    """For one CUDA GPU: compiled bfloat16 kernels, replayed as a CUDA graph.

    The loss is scaled for the fused LSTM, which computes in float16.
    """

    def _set_up(self) -> None:
        torch.set_float32_matmul_precision("high")
        torch._dynamo.config.recompile_limit = 32  # each region runs at several shapes
        self._learning_rate = torch.zeros((), device=self._accelerator.device)
        self._loss_scale = torch.full_like(self._learning_rate, _INITIAL_LOSS_SCALE)
        self.optimiser = build_capturable_optimiser(self.model, self._schedule, self._learning_rate)
        self.model.compile_kernels()
        self._graph_runner = CudaGraphRunner(self._run_capturable_step)

    def _update(self, step: int, learning_rate: float, batch: Batch, state: State) -> StepResult:
        self._learning_rate.fill_(learning_rate)
        for group in self.optimiser.param_groups:  # `load_state_dict` replaces the tensor
            group["lr"] = self._learning_rate
        result = self._graph_runner(batch, state)
        interval = 2 if step < 20 else 10 if step < 300 else 25 if step < 2000 else 80
        if isinstance(self.optimiser, BatchedSoap) and step % interval == 0:
            self.optimiser.update_bases()
        return result

    def _run_capturable_step(self, batch: Batch, state: State) -> StepResult:
        self.optimiser.zero_grad()
        with torch.autocast(self._accelerator.device.type, torch.bfloat16, cache_enabled=False):
            losses, state = self.model(batch, state)
        (torch.stack(list(losses.values())).sum() * self._loss_scale).backward()
        gradients = {p: p.grad.flatten() for p in self.model.parameters() if p.grad is not None}
        flat = torch.cat(list(gradients.values())) / self._loss_scale
        norm = flat.norm()
        is_finite = norm.isfinite()  # a step that overflowed counts as a zero gradient
        flat = torch.where(is_finite, flat / (norm / self._schedule.gradient_clip).clamp(min=1), 0)
        parts = flat.split([len(gradient) for gradient in gradients.values()])
        for parameter, part in zip(gradients, parts, strict=True):
            parameter.grad = part.view_as(parameter)
        self.optimiser.step()
        self._loss_scale.mul_(torch.where(is_finite, 1.002, 0.4)).clamp_(1, _MAX_LOSS_SCALE)
        losses = {name: loss.detach() for name, loss in losses.items()}
        return losses, [tensor.detach().float().nan_to_num(0, 0, 0) for tensor in state]


def create_train_step(
    model: Trainable, schedule: ScheduleConfig, accelerator: Accelerator
) -> TrainStep:
    is_single_gpu = accelerator.device.type == "cuda" and accelerator.num_processes == 1
    step_class = CompiledTrainStep if schedule.compile and is_single_gpu else TrainStep
    return step_class(model, schedule, accelerator)
