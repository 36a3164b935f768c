"""Skewed measurements whose noise multiplies their mean, so that its spread follows the parents."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from torch import Tensor

from skcausalmiss._indices import Indices
from skcausalmiss._nodes.continuous import Additive
from skcausalmiss._nodes.design import Design, Slots
from skcausalmiss._nodes.family import Column, Fit, Fitted, Linear, nodes_of
from skcausalmiss._nodes.newton import (
    MAX_STEPS,
    Quadratic,
    coefficients_of,
    maximise,
    one_predictor,
    predictor_of,
    spans_of,
)
from skcausalmiss._nodes.noise import Noise

MARGINS = np.geomspace(1e-3, 8, 27)  # between the floor and the lowest value, in standard units
TAIL = 0.1  # the share of the margin below which the logarithm goes on as a straight line


@dataclass(frozen=True)
class Logarithm:
    """The log of a column's height above a floor, which lies a margin below its lowest value."""

    floor: float
    margin: float
    spans: ClassVar[tuple[float, ...]] = (1.0,)

    @classmethod
    def of(cls, known: Tensor, lowest: float) -> Self:
        """Choose the floor under which the values are most nearly lognormal."""
        heights = known - lowest
        # Ties at the lowest value would draw the floor up to it: they stand for a rounded range.
        step = heights.where(heights > 1e-9, heights.max()).min().item()
        margins = MARGINS.clip(min=step / 2)
        logs = (heights + known.new_tensor(margins)[:, None]).log()
        margin = margins[int((logs.std(dim=1).log() + logs.mean(dim=1)).argmin())]
        return cls(lowest - margin, margin)

    def __call__(self, values: Tensor) -> Tensor:
        """Return the term. A drawn value below all the known ones counts as the lowest."""
        return (values - self.floor).clamp_(min=self.margin).log_()[None]


@dataclass(frozen=True)
class Multiplicative(Additive):
    """The predictor is the log of the mean height above a floor, and the noise is on that scale."""

    floor: Tensor  # (nodes, 1), like the next two
    margin: Tensor
    ceiling: Tensor  # of the predictor, however extreme a new row's parents are
    terms: Indices  # that hold the logarithms

    name: ClassVar[str] = "log-linear"
    is_additive: ClassVar[bool] = False

    @classmethod
    def above(cls, columns: list[Column], logarithms: list[Logarithm], terms: Indices) -> Self:
        """Return the unfitted family of columns that have these logarithms."""
        new = columns[0].known.new_tensor
        floor, margin = new([(log.floor, log.margin) for log in logarithms]).T[..., None]
        ceiling = (new([[column.variable.high] for column in columns]) - floor).log()
        noise = Noise.unfitted([column.known for column in columns])
        return cls(nodes_of(columns), noise, floor, margin, ceiling, terms)

    @property
    def responses(self) -> Indices:
        """The logarithms."""
        return self.terms

    @property
    def predictor_names(self) -> tuple[str | int, ...]:
        """The scale of the predictor."""
        return ("log of the mean",)

    def refit(self, design: Design, slots: Slots, start: Linear | None) -> Fitted:
        """Fit the mean, and take some steps on the shape of the noise."""
        return self.refit_on(design, slots, start or self.regress(design, slots).predictor, None)

    def refit_on(
        self, design: Design, slots: Slots, start: Linear, used: Tensor | None
    ) -> tuple[Self, Linear]:
        """Do as `refit`, on the ``used`` cells.

        Least squares on the logarithms would give the mean only if the noise is independent of
        the parents. Poisson's estimating equations give it whatever the noise is.
        """
        inputs, y = design.inputs(slots), design.sample[self.nodes]
        inputs = inputs if used is None else inputs * used[:, None]
        heights = (y - self.floor.float()).clamp_(min=0)
        unit = heights.mean(dim=1, keepdim=True).clamp(min=1e-6)

        def at(coefficients: Tensor) -> Quadratic:
            logs = (coefficients.float()[:, None] @ inputs)[:, 0]
            means = logs.exp() / unit
            shown = heights / unit
            return one_predictor(inputs, shown * logs - means, shown - means, means)

        first, spans = coefficients_of(start, slots)[:, 0], spans_of(slots, design)
        best = maximise(at, first, spans, design.row_weight, MAX_STEPS).parameters
        predictor = predictor_of(best[:, None], slots, design)
        residuals = self.logs(y) - self._capped(predictor(design.sample))
        noise = self.noise.refit(residuals, design.n_sampled, used).with_mean_factor_one()
        return replace(self, noise=noise), predictor

    def deviance(self, design: Design, fit: Fit) -> Tensor:
        """Return the deviance of the logarithms, with the change of scale."""
        jacobian = 2 * design.n_sampled * design.moments.mean[self.terms]
        return super().deviance(design, fit) + jacobian

    def logs(self, y: Tensor) -> Tensor:
        """Return the log of each height, or of the margin for a lower one."""
        return (y - self.floor.to(y)).maximum(self.margin.to(y)).log_()

    def log_density(self, predictors: Tensor, y: Tensor) -> Tensor:
        """Return the log density, which stays finite below the floor."""
        heights, least = y - self.floor.to(y), TAIL * self.margin.to(y)
        logs = heights.maximum(least).log_()
        extended = logs + (heights / least - 1).clamp_(max=0)
        return self.noise.log_density(extended - self._capped(predictors)) - logs.float()

    def derivatives(self, predictors: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return those of least squares on the logarithms."""
        centre = (self.noise.scale * self.noise.shares * self.noise.centres).sum(1, keepdim=True)
        return super().derivatives(predictors, self.logs(y) - centre.to(y))

    def sandwich(self, predictors: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return those of Poisson's equations."""
        heights, means = (y - self.floor.to(y))[:, None], predictors.exp()
        return means, (heights - means).square_()

    def draw(self, predictors: Tensor, uniform: Tensor) -> Tensor:
        """Multiply the mean height by the noise."""
        return self.floor + (self._capped(predictors) + self.noise.draw(uniform)).exp()

    def mean(self, predictors: Tensor) -> Tensor:
        """Return the mean."""
        return (self.floor + self._capped(predictors).exp())[:, None]

    def _capped(self, predictors: Tensor) -> Tensor:
        return predictors[:, 0].minimum(self.ceiling.to(predictors))
