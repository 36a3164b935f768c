"""Structural equations: what a column's parents predict for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._graph import Edges
from skcausalmiss._model.logistic import Logistic, spans_of
from skcausalmiss._model.regression import LeastSquares, Moments


class Equations(Protocol):
    """One equation for each column."""

    @property
    def weights(self) -> Tensor:
        """The strength of each edge, [effect, cause], and zero where there is none."""

    def predict(self, x: Tensor) -> Tensor:
        """Return each column's mean given its parents, or its log odds if it is binary."""


@dataclass(frozen=True)
class LinearEquations:
    """Equations that are linear in the parents."""

    weights: Tensor
    intercepts: Tensor

    def predict(self, x: Tensor) -> Tensor:
        """Return each column's mean given its parents, or its log odds if it is binary."""
        return torch.addmm(self.intercepts, x, self.weights.T)

    @property
    def coefficients(self) -> Tensor:
        """The weights, with the intercepts as a last column."""
        return torch.cat([self.weights, self.intercepts[:, None]], dim=1)

    @classmethod
    def from_coefficients(cls, coefficients: Tensor) -> LinearEquations:
        """Invert `coefficients`."""
        return cls(coefficients[:, :-1], coefficients[:, -1])

    @classmethod
    def averaged(cls, parts: list[LinearEquations]) -> LinearEquations:
        """Return the mean of several estimates."""
        return cls.from_coefficients(torch.stack([part.coefficients for part in parts]).mean(dim=0))


def fit_linear(
    draws: Tensor, edges: Edges, levels: Tensor, n_rows: int, start: LinearEquations | None = None
) -> LinearEquations:
    """Fit the equations of a graph: least squares, and logistic regression for binary columns."""
    fit = LeastSquares(Moments.of(draws), n_rows).fit(np.arange(len(edges)), edges)
    weights, intercepts = fit.weights, fit.intercepts
    binary = np.flatnonzero(levels[1].cpu())
    if len(binary):
        guess = None if start is None else start.coefficients[binary]
        fit = Logistic(draws, draws > 0, spans_of(levels), n_rows).fit(binary, edges[binary], guess)
        weights[binary], intercepts[binary] = fit.weights, fit.intercepts
    return LinearEquations(weights, intercepts)
