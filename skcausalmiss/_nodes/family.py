"""What the engine asks of a kind of column.

A family is a batch of nodes. Their ``predictors`` have the shape (nodes, predictors, rows), and
their values ``y`` the shape (nodes, rows).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._data.data import Variable
from skcausalmiss._indices import Indices
from skcausalmiss._nodes.design import Design, Slots
from skcausalmiss._torch import Random, sparse_for

RIVALS = 3  # fresh draws that compete with a cell's present value, where there are no levels


class Derived(Protocol):
    """Further terms that a column offers as a parent."""

    @property
    def spans(self) -> tuple[float, ...]:
        """A typical difference in each term."""

    def __call__(self, values: Tensor) -> Tensor:
        """Return (terms, rows)."""


class Column(NamedTuple):
    """What a family is told of one of its nodes."""

    node: int
    variable: Variable
    known: Tensor  # a sample of the known values


class Linear(NamedTuple):
    """Predictors that are linear in the terms."""

    weights: Tensor  # (nodes, predictors, terms)
    intercepts: Tensor  # (nodes, predictors)

    def __call__(self, z: Tensor) -> Tensor:
        """Return the predictors for the rows of ``z``, in its dtype."""
        weights, intercepts = self.weights.flatten(0, 1).to(z), self.intercepts.view(-1, 1).to(z)
        sums = torch.addmm(intercepts, sparse_for(weights, z.shape[1]), z)
        return sums.view(*self.intercepts.shape, -1)

    def take(self, rows: Indices) -> Linear:
        """Return the predictors of some nodes."""
        return Linear(self.weights[rows], self.intercepts[rows])

    def towards(self, other: Linear, share: float) -> Linear:
        """Go a share of the way to ``other``, or beyond it."""
        return Linear(*(a.lerp(b, share) for a, b in zip(self, other, strict=True)))


class Fit(NamedTuple):
    """Regressions of a family's nodes."""

    family: NodeFamily  # with its own parameters, such as cut points, fitted too
    predictor: Linear
    deviance: Tensor  # what the parents are chosen by; for each node, up to a constant
    wald: Tensor | None = None  # (nodes, slots), if the terms' covariance alone does not tell it


type Fitted = tuple[NodeFamily, Linear]


@dataclass(frozen=True)
class NodeFamily(ABC):
    """The distribution of some columns of one kind, given their predictors.

    Every field has one entry for each node.
    """

    nodes: Indices

    name: ClassVar[str]  # of the regression, as the user is told it
    has_density: ClassVar[bool] = False  # whether any small step leads to a possible value
    is_additive: ClassVar[bool] = False  # whether it is its predictor plus a `Noise`
    is_label: ClassVar[bool] = False  # whether its values may index a table
    is_number: ClassVar[bool] = True  # whether its value is a term, and its mean a mean

    @classmethod
    @abstractmethod
    def of(cls, columns: list[Column]) -> Self:
        """Return the unfitted family of columns that have the same number of levels."""

    @classmethod
    def features(cls, column: Column) -> Derived | None:
        """Return the terms that stand for the column as a parent, unless its value does."""
        return None

    @property
    def predictor_names(self) -> tuple[str | int, ...]:
        """What each predictor is: a scale in words, or the level whose log odds it gives."""
        return ("mean",)

    @abstractmethod
    def regress(self, design: Design, slots: Slots, start: Linear | None = None) -> Fit:
        """Fit each node to its terms. A ``start`` only saves time."""

    @abstractmethod
    def refit(self, design: Design, slots: Slots, start: Linear | None) -> Fitted:
        """Fit the whole distribution, with the right mean. From ``start``, one step is enough."""

    def resumes(self, earlier: NodeFamily) -> bool:
        """Tell whether a refit may go on from an earlier fit of the same nodes."""
        return type(earlier) is type(self)

    def deviance(self, design: Design, fit: Fit) -> Tensor:
        """Return -2 log likelihood of the design's sample, once the noise is fitted too."""
        return fit.deviance

    @abstractmethod
    def log_density(self, predictors: Tensor, y: Tensor) -> Tensor:
        """Return the log density or the log probability of each value."""

    @abstractmethod
    def derivatives(self, predictors: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slope and the curvature of what `regress` maximises, in each predictor."""

    def sandwich(self, predictors: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return the curvature of what `refit` maximises, and the variance of its slope."""
        curvatures = self.derivatives(predictors, y)[1]
        return curvatures, curvatures

    def gradients(self, design: Design, fit: Fit) -> tuple[Tensor, Tensor]:
        """Return the mean slope along each term's weight, and the covariance of the slopes."""
        z = design.sample
        slopes = self.derivatives(fit.predictor(z), z[self.nodes])[0]
        slopes = slopes - slopes.mean(dim=2, keepdim=True)
        return (slopes @ z.T).double() / z.shape[1], (slopes @ slopes.mT).double() / z.shape[1]

    @abstractmethod
    def draw(self, predictors: Tensor, uniform: Tensor) -> Tensor:
        """Turn one uniform number for each cell into a value."""

    @abstractmethod
    def mean(self, predictors: Tensor) -> Tensor:
        """Return (nodes, 1, rows) of means, or the chance of each level if there is no mean."""

    def response(self, predictors: Tensor) -> Tensor:
        """Return what an edge's weight is the slope of."""
        return self.mean(predictors)

    def candidates(self, predictors: Tensor, y: Tensor, random: Random) -> tuple[Tensor, Tensor]:
        """Return values for one node's cells, as (candidates, rows), and their log weights.

        A choice by these weights, times the likelihood of the children, is a valid step of a chain.
        """
        uniform = random.uniform(1, RIVALS * y.shape[1])
        rivals = self.draw(predictors.repeat(1, 1, RIVALS), uniform).view(RIVALS, -1)
        return torch.cat([y, rivals.to(y)]), y.new_zeros(1, 1)

    def __getitem__(self, rows: Indices) -> Self:
        return replace(self, **{name: field[rows] for name, field in vars(self).items()})


def nodes_of(columns: list[Column]) -> Indices:
    """Return the columns' nodes."""
    return np.array([column.node for column in columns], dtype=np.intp)


def facts_of(columns: list[Column], *names: str) -> list[Tensor]:
    """Return some attributes of the columns' variables, each with one row for each column."""
    rows = ([getattr(column.variable, name) for column in columns] for name in names)
    return [columns[0].known.new_tensor(row).view(len(columns), -1) for row in rows]


def pick(weights: Tensor, uniform: Tensor) -> Tensor:
    """Choose along the last axis but one, with chances in proportion to ``weights``."""
    remaining = uniform * weights.sum(dim=-2)
    choice = torch.zeros_like(remaining)
    for weight in weights.unbind(dim=-2)[:-1]:
        remaining -= weight
        choice += remaining.sign().relu_()  # several times faster than a comparison
    return choice.long()
