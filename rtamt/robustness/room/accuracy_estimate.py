"""Estimate the note F1 of unlabelled playing, by a logistic regression on its features."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from rtamt.arrays import Floats
from rtamt.engine.model import SHIPPED_MODEL
from rtamt.robustness.room.accuracy_features import Features
from rtamt.robustness.room.result import AccuracyEstimate
from rtamt.utils.digests import compute_file_digest

ACCURACY_FIT_PATH = Path(__file__).with_suffix(".json")
_SNR_RANGE_DB = (-6.0, 45.0)
_PROBABILITY_RANGE = (0.005, 0.995)
_RANGE_PERCENTILES = (10, 90)
# The loss, in points of F1: the absolute error, and a penalty for a fault's excess over a margin.
_SMOOTHING = 1.5
_EXCESS_MARGIN, _EXCESS_WEIGHT = 5.0, 3.0
_RIDGE_WEIGHT = 25.0
_DECIMAL_COUNT = 5


@dataclass(frozen=True, slots=True)
class Example:
    features: Features
    f1: float  # measured, in per cent
    has_fault: bool


@dataclass(frozen=True, slots=True)
class AccuracyFit:
    """A regression for one model. `bias`, `weights` and `range_offsets` give the F1's log odds."""

    model_sha256: str
    bias: float
    weights: dict[str, float]
    bounds: dict[str, tuple[float, float]]  # of each feature in the examples; no extrapolation
    range_offsets: list[float]

    @classmethod
    def load(cls) -> AccuracyFit:
        return cls(**json.loads(ACCURACY_FIT_PATH.read_bytes()))

    @classmethod
    def from_examples(cls, examples: Sequence[Example]) -> AccuracyFit:
        """Fit `examples` from the shipped model."""
        names = list(examples[0].features)
        inputs = np.array([[example.features[name] for name in names] for example in examples])
        mean, scale = inputs.mean(axis=0), inputs.std(axis=0)
        scale[scale == 0] = 1
        design = np.column_stack([np.ones(len(inputs)), (inputs - mean) / scale])
        f1, has_fault = np.array([(example.f1, example.has_fault) for example in examples]).T

        def compute_loss(parameters: Floats) -> float:
            errors = 100 * expit(design @ parameters) - f1
            excess = has_fault @ np.logaddexp(0, errors - _EXCESS_MARGIN)
            ridge = _RIDGE_WEIGHT * np.sum(parameters[1:] ** 2)
            return float(np.hypot(errors, _SMOOTHING).sum() + _EXCESS_WEIGHT * excess + ridge)

        parameters = minimize(compute_loss, np.zeros(design.shape[1]), method="L-BFGS-B").x
        offsets = logit(np.clip(f1 / 100, *_PROBABILITY_RANGE)) - design @ parameters
        weights = parameters[1:] / scale
        bounds = np.percentile(inputs, (0, 100), axis=0).T.round(_DECIMAL_COUNT)
        return cls(
            compute_file_digest(SHIPPED_MODEL),
            round(float(parameters[0] - weights @ mean), _DECIMAL_COUNT),
            dict(zip(names, weights.round(_DECIMAL_COUNT).tolist(), strict=True)),
            {name: (low, high) for name, (low, high) in zip(names, bounds.tolist(), strict=True)},
            np.percentile(offsets, _RANGE_PERCENTILES).round(_DECIMAL_COUNT).tolist(),
        )

    def encode(self) -> bytes:
        """Return the content of `ACCURACY_FIT_PATH`."""
        return json.dumps(asdict(self), indent=1).encode() + b"\n"

    def estimate_accuracy(
        self, features: Features, max_f1: float, snr_db: float, model: Path | None = None
    ) -> AccuracyEstimate:
        """Evaluate the regression.

        Args:
            features: From `compute_features`.
            max_f1: From `compute_max_f1`. It lowers the estimate and its range's lower end.
            snr_db: The SNR below 8 kHz. Affects only `at_snr_db`.
            model: The model in use; by default the shipped one. Affects only `matches_model`.
        """
        log_odds = self.bias + sum(
            weight * float(np.clip(features[name], *self.bounds[name]))
            for name, weight in self.weights.items()
        )
        limited_log_odds = min(log_odds, float(logit(max_f1 / 100)))
        low_offset, high_offset = self.range_offsets
        low, median, high = (
            round(100 * float(expit(value)), 1)
            for value in (limited_log_odds + low_offset, limited_log_odds, log_odds + high_offset)
        )
        matches_model = self.model_sha256 == compute_file_digest(model or SHIPPED_MODEL)
        return AccuracyEstimate(
            low, median, high, float(np.clip(snr_db, *_SNR_RANGE_DB)), matches_model
        )
