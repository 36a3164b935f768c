"""Newton's method on a batch of regressions, for the families that have no closed form."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from skcausalmiss._nodes.design import Design, Slots
from skcausalmiss._nodes.family import Fit, Fitted, Linear, NodeFamily

PRIOR_SD = 10.0  # of what a term adds to a predictor: perfect separation stays finite
INTERCEPT_SPAN = 0.3  # leaves an intercept freer than a weight
MAX_STEP = 4.0  # in a predictor
TOLERANCE = 0.5  # a step that promises less deviance than this is taken without a check
MAX_STEPS = 40


class Quadratic(NamedTuple):
    """A log likelihood at a point, summed over the rows."""

    value: Tensor
    gradient: Tensor
    curvature: Tensor


class Optimum(NamedTuple):
    """Where `maximise` ends."""

    parameters: Tensor
    deviance: Tensor
    wald: Tensor  # each parameter's squared ratio to its standard error


type Objective = Callable[[Tensor], Quadratic]


def maximise(
    objective: Objective, start: Tensor, spans: Tensor, row_weight: float, max_steps: int
) -> Optimum:
    """Find the best parameters under a weak Gaussian prior."""
    prior = (spans / PRIOR_SD).square()
    trial = best = start
    lowest = torch.full_like(start[:, 0], torch.inf)
    for n_steps in range(1, max_steps + 1):
        value, gradient, curvature = (part.double() * row_weight for part in objective(trial))
        deviance = (prior * trial.square()).sum(dim=1) - 2 * value
        gradient -= prior * trial
        curvature.diagonal(dim1=1, dim2=2).add_(prior)
        inverse = torch.linalg.inv_ex(curvature).inverse
        step = (inverse @ gradient[..., None])[..., 0].nan_to_num_(0, 0, 0)
        promised = (step * gradient).sum(dim=1)
        step /= ((step * spans).abs().amax(dim=1, keepdim=True) / MAX_STEP).clamp(min=1)
        improved = deviance <= lowest + TOLERANCE / 10  # room for float32's rounding
        best = torch.where(improved[:, None], trial, best)
        lowest = torch.where(improved, deviance, lowest)
        trial = torch.where(improved[:, None], trial + step, (trial + best) / 2)
        # The test makes the host wait for a device, which a sweep's single step is spared.
        if n_steps < max_steps and (improved & (promised.abs() < TOLERANCE)).all():
            break
    wald = (trial.square() / inverse.diagonal(dim1=1, dim2=2)).nan_to_num_()
    return Optimum(trial, lowest - promised.nan_to_num().clamp(0, TOLERANCE), wald)


def one_predictor(inputs: Tensor, values: Tensor, slopes: Tensor, curvatures: Tensor) -> Quadratic:
    """Sum each row's log likelihood, and its derivatives in one predictor, over the rows."""
    gradient = (slopes[:, None] @ inputs.mT)[:, 0]
    return Quadratic(values.sum(dim=1), gradient, (inputs * curvatures[:, None]) @ inputs.mT)


def coefficients_of(predictor: Linear, slots: Slots) -> Tensor:
    """Return (nodes, predictors, slots + 1): the weights of the slots, then the intercept."""
    return torch.cat([slots.pack(predictor.weights), predictor.intercepts[..., None]], dim=2)


def predictor_of(coefficients: Tensor, slots: Slots, design: Design) -> Linear:
    """Invert `coefficients_of`."""
    weights = slots.unpack(coefficients[..., :-1], len(design.spans))
    return Linear(weights, coefficients[..., -1].contiguous())


def spans_of(slots: Slots, design: Design) -> Tensor:
    """Return a typical difference in the input of each coefficient."""
    return torch.nn.functional.pad(design.spans[slots.terms], (0, 1), value=INTERCEPT_SPAN)


@dataclass(frozen=True)
class LikelihoodFamily(NodeFamily):
    """A family whose coefficients, and own parameters if it has any, maximise its likelihood."""

    @abstractmethod
    def objective(self, inputs: Tensor, y: Tensor) -> Objective:
        """Return the log likelihood in the flattened coefficients, followed by `own`."""

    @abstractmethod
    def without_parents(self, y: Tensor) -> tuple[Self, Tensor]:
        """Return the family, and the intercepts, that about fit ``y`` alone."""

    @property
    def own(self) -> Tensor | None:
        """The parameters beside the coefficients, as (nodes, any)."""
        return None

    def with_own(self, own: Tensor) -> Self:
        """Return the family with other values of `own`."""
        return self

    def regress(
        self, design: Design, slots: Slots, start: Linear | None = None, max_steps: int = MAX_STEPS
    ) -> Fit:
        """Fit each node to its terms by Newton's method."""
        family, y = self, design.sample[self.nodes]
        if start is None:
            family, intercepts = self.without_parents(y)
            weights = design.z.new_zeros(*intercepts.shape, len(design.spans))
            start = Linear(weights, intercepts.double())
        coefficients = coefficients_of(start, slots)
        first, spans = coefficients.flatten(1), spans_of(slots, design).repeat(1, len(start[1].T))
        if (own := family.own) is not None:
            first = torch.cat([first, own], dim=1)
            spans = torch.cat([spans, torch.ones_like(own)], dim=1)
        objective = family.objective(design.inputs(slots), y)
        best, deviance, wald = maximise(objective, first, spans, design.row_weight, max_steps)
        fitted, own = best.tensor_split([coefficients[0].numel()], dim=1)
        predictor = predictor_of(fitted.reshape(coefficients.shape), slots, design)
        wald = wald[:, : fitted.shape[1]].reshape(coefficients.shape).sum(dim=1)[:, :-1]
        return Fit(family.with_own(own), predictor, deviance, wald)

    def refit(self, design: Design, slots: Slots, start: Linear | None) -> Fitted:
        """Fit the distribution. From ``start``, one step is enough."""
        return self.regress(design, slots, start, 1 if start else MAX_STEPS)[:2]
