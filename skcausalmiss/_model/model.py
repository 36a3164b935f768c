"""The joint distribution of a row and its missingness indicators."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from skcausalmiss._graph import Edges
from skcausalmiss._model.equations import Equations
from skcausalmiss._model.logistic import log_probability
from skcausalmiss._model.mechanisms import Mechanisms
from skcausalmiss._model.noise import Noise


@dataclass(frozen=True)
class CausalModel:
    """Equations, their noise, and the mechanisms that hide cells; all in standardised units."""

    equations: Equations
    noise: Noise
    mechanisms: Mechanisms
    levels: Tensor  # as in GappyTable

    @property
    def binary(self) -> Tensor:
        """Which columns are logistic nodes."""
        return self.levels[1] > 0

    @property
    def edges(self) -> Edges:
        """The graph among the columns."""
        return (self.equations.weights != 0).cpu().numpy()

    def residuals(self, x: Tensor) -> Tensor:
        """Return what the equations leave: of a binary column, the outcome less its chance."""
        predicted = self.equations.predict(x)
        if self.binary.any():
            return torch.where(self.binary, (x > 0).double() - predicted.sigmoid(), x - predicted)
        return x - predicted

    def cell_log_density(self, x: Tensor) -> Tensor:
        """Return the log density of each cell of complete rows, given its parents."""
        predicted = self.equations.predict(x)
        cells = self.noise.log_density(x - predicted)
        if self.binary.any():
            return torch.where(self.binary, log_probability(predicted, x > 0), cells)
        return cells

    def log_density(self, x: Tensor, missing: Tensor) -> Tensor:
        """Return the log density of each complete row together with its indicators."""
        return self.cell_log_density(x).sum(dim=1) + self.mechanisms.log_probability(x, missing)
