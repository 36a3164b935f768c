"""The likelihood of incomplete rows and the values of their gaps, by importance sampling.

Half of the draws take each gap from its own equation. The others take the measured gaps from a
Gaussian that also looks at their effects. Gaps that share no equation are weighed apart. All rows
use one fixed set of uniform numbers, so a row's result depends on nothing but the row.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from skcausalmiss._data.data import Data
from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._indices import marked
from skcausalmiss._nodes.design import Design
from skcausalmiss._nodes.levels import nearest_levels
from skcausalmiss._sem.gaps import GapGroup, factorise, gaussian_step, group_by_gaps
from skcausalmiss._sem.model import Model
from skcausalmiss._sem.sampler import Sampler
from skcausalmiss._torch import Random

N_DRAWS = 128
BLOCK_CELLS = 2**22
SWEEPS = 10  # that carry a draw away from the fixed ones
MIN_LABEL_VARIANCE = 0.01  # a line can fit a label exactly, but is no reason to be that sure


class Weighted(NamedTuple):
    """Completions of the unknown cells of some rows, which come in the order of the columns."""

    rows: Tensor
    log_likelihood: Tensor  # of each row
    cells: tuple[Tensor, Tensor]  # the row in the whole table, and the column
    values: Tensor  # (cells, draws)
    log_weights: Tensor  # (clusters, draws)
    clusters: Tensor  # of each cell


def log_likelihood(model: Model, data: Data, n_draws: int = N_DRAWS) -> Tensor:
    """Return log p(known cells, indicators) for each row."""
    result = data.values.new_empty(len(data))
    complete = (~data.unknown.any(dim=1)).nonzero()[:, 0]
    for rows in _blocks(complete, len(model.layout.owners)):
        result[rows] = model.log_densities(model.layout.expand(data[rows])).sum(dim=0).double()
    for block in _Proposal(model, n_draws, result.device).complete(data):
        result[block.rows] = block.log_likelihood
    # Even a column that was complete at fit has a chance of a gap.
    others = marked(~np.isin(range(model.layout.n_columns), model.layout.gappy))
    chance = 0.5 / (model.n_rows + 1)
    n_gaps = data.missing[:, others].sum(dim=1)
    return result + n_gaps * math.log(chance) + (len(others) - n_gaps) * math.log1p(-chance)


def best_guesses(model: Model, data: Data) -> Tensor:
    """Return the rows with each unknown cell's mean, or its most probable label."""
    result = data.values.clone()
    lows, highs = result.new_tensor([variable.bounds for variable in data.variables]).T.float()
    for block in _Proposal(model, N_DRAWS, result.device).complete(data):
        weights, columns = block.log_weights.softmax(dim=1), block.cells[1]
        # Where one draw takes all the weight, it is a worse guess than the guided draws' mean.
        even = (torch.arange(N_DRAWS, device=result.device) < N_DRAWS // 2) * (2 / N_DRAWS)
        doubt = weights.square().sum(dim=1, keepdim=True).square_()
        values = block.values.clamp(lows[columns, None], highs[columns, None])
        guesses = (weights.lerp(even, doubt)[block.clusters] * values).sum(dim=1).double()
        for j in (j for j, variable in enumerate(data.variables) if variable.is_labelled):
            cells, levels = columns == j, result.new_tensor([data.variables[j].levels])
            positions = nearest_levels(values[cells].view(1, -1), levels).view(-1, N_DRAWS)
            votes = weights.new_zeros(len(positions), levels.shape[1])
            votes.scatter_add_(1, positions, weights[block.clusters[cells]])
            guesses[cells] = levels[0, votes.argmax(dim=1)]
        result[block.cells] = guesses
    return result


def draw_completions(model: Model, data: Data, n: int, random: Random) -> list[Tensor]:
    """Draw the unknown cells given each row's known cells and indicators, ``n`` times.

    The model is taken as true: the draws do not carry the uncertainty of its parameters.
    """
    completions = [data.values.clone() for _ in range(n)]
    for block in _Proposal(model, N_DRAWS, random.device).complete(data):
        totals = block.log_weights.softmax(dim=1).cumsum(dim=1)
        chosen = torch.searchsorted(totals, random.uniform(len(totals), n)).clamp_(max=N_DRAWS - 1)
        starts = block.values.gather(1, chosen[block.clusters]).double()
        for values, start in zip(completions, starts.T, strict=True):
            values[block.cells] = start
    sampler = Sampler(data.unknown.T.contiguous(), random)
    for values in completions:
        z = model.layout.expand(Data(values, data.unknown, data.missing, data.variables))
        for _ in range(SWEEPS):
            sampler.sweep(model, z)
        values.copy_(z[: values.shape[1]].T)
    return completions


def fixed_uniforms(n_nodes: int, n_draws: int, device: torch.device) -> Tensor:
    """Return the same evenly spread numbers at every call, in its own order for each node."""
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(n_draws), (n_nodes, 1)), axis=1)
    return torch.as_tensor((ranks + 0.5) / n_draws, dtype=torch.float32, device=device)


def _blocks(rows: Tensor, cells_in_row: int) -> tuple[Tensor, ...]:
    return rows.split(max(1, BLOCK_CELLS // cells_in_row)) if len(rows) else ()


def _sums(values: Tensor, labels: Tensor) -> Tensor:
    return values.new_zeros(int(labels.max()) + 1, *values.shape[1:]).index_add_(0, labels, values)


class _Proposal:
    """Draws and weighs the completions of any rows under one model."""

    def __init__(self, model: Model, n_draws: int, device: torch.device) -> None:
        layout, self.model, self.n_draws = model.layout, model, n_draws
        self.is_guided = layout.where("has_density")
        terms = marked(layout.plain)
        # With the guided terms last, a Cholesky factor holds their marginal distribution too.
        self.terms = terms[np.argsort(self.is_guided[layout.owners[terms]], kind="stable")]
        self.mean, self.precision = _matching_gaussian(model, self.terms)
        n_terms, half = len(self.terms), n_draws // 2
        self.uniform, self.half_uniform = (
            fixed_uniforms(layout.n_nodes, size, device) for size in (n_draws, half)
        )
        normal = torch.special.ndtri(fixed_uniforms(n_terms, half // 2, device) / 2).double()
        normal *= 2 * (fixed_uniforms(2 * n_terms, half // 2, device)[n_terms:] > 0.5) - 1
        self.normal = torch.cat([normal, -normal], dim=1)

    def complete(self, data: Data) -> Iterator[Weighted]:
        """Yield the incomplete rows, block by block."""
        # Rows with as many gaps are neighbours, so that a block holds few groups.
        counts, rows = data.unknown.sum(dim=1).sort(stable=True)
        for block in _blocks(rows[counts > 0], self.n_draws * len(self.model.layout.owners)):
            yield self._complete(data[block], block)

    def _complete(self, data: Data, rows: Tensor) -> Weighted:
        layout, n = self.model.layout, len(rows)
        known = layout.expand(data)
        unknown = torch.nn.functional.pad(data.unknown, (0, len(layout.gappy))).T.contiguous()
        z = known.float()[..., None].repeat(1, 1, self.n_draws)
        gaussians = self._draw_guided(known, unknown, z)
        self._draw_from_equations(unknown, z)

        # One row for each column, and each indicator that reads a gap, in each of the table's rows.
        model, has_gaps = self.model, unknown.any(dim=1).cpu().numpy()
        is_weighed = model.parents @ has_gaps | (np.arange(layout.n_nodes) < layout.n_columns)
        densities = model.log_densities(z.view(len(z), -1), is_weighed).view(-1, self.n_draws)
        labels = _clusters(model.parents[is_weighed][:, is_weighed], unknown[is_weighed])
        cells = unknown.flatten().nonzero()[:, 0]
        nodes, places = cells // n, cells % n
        # A cell that is not guided has the same factor in the model and in either proposal.
        is_guided = torch.as_tensor(self.is_guided, device=z.device)[nodes, None]
        densities[cells] = own = densities[cells] * is_guided
        guided = self._guided_densities(z, gaussians)[nodes, places].where(is_guided, 0)
        drawn, clusters = labels[cells].unique(return_inverse=True)
        totals = _sums(densities, labels)
        proposal = _sums(own, clusters).logaddexp(_sums(guided, clusters)) - math.log(2)
        log_weights = totals[drawn] - proposal
        marginals = totals[:, 0].clone()
        marginals[drawn] = log_weights.logsumexp(dim=1) - math.log(self.n_draws)
        row_of = labels.new_empty(len(totals))
        row_of[labels] = torch.arange(len(labels), device=z.device) % n
        likelihood, values = _sums(marginals.double(), row_of), z[nodes, places]
        likelihood += model.log_densities(known, ~is_weighed).sum(dim=0)
        return Weighted(rows, likelihood, (rows[places], nodes), values, log_weights, clusters)

    def _draw_from_equations(self, unknown: Tensor, z: Tensor) -> None:
        """Fill the rest of ``z``, causes first."""
        model, layout = self.model, self.model.layout
        layout.refresh(z.view(len(z), -1), marked(self.is_guided))
        counts = unknown.sum(dim=1).tolist()
        # An equation reads only its parents, so the other rows may hold what an earlier one left.
        scratch = z.new_zeros(len(z), max(counts) * self.n_draws)
        for node, gaps in zip(
            model.order,
            unknown[model.order].nonzero()[:, 1].split([counts[node] for node in model.order]),
            strict=True,
        ):
            if not len(gaps):
                continue
            first = self.n_draws // 2 * int(self.is_guided[node])
            uniform = (self.half_uniform if first else self.uniform)[node].repeat(len(gaps))
            cells, drawn = scratch[:, : len(uniform)], z[..., first:]
            for term in marked(model.parents[node, layout.owners]).tolist():
                cells[term] = drawn[term, gaps].flatten()
            cells[node] = model.equations[node].draw(cells, uniform[None])[0]
            layout.refresh(cells, [node])
            for term in marked(layout.owners == node).tolist():
                drawn[term, gaps] = cells[term].view(len(gaps), -1)

    def _draw_guided(
        self, known: Tensor, unknown: Tensor, z: Tensor
    ) -> list[tuple[GapGroup, Tensor, Tensor]]:
        """Fill the first half of ``z``; return each group's cells, Cholesky factors and means."""
        terms, gaussians = torch.as_tensor(self.terms, device=z.device), []
        if not self.is_guided.any():
            return []
        slopes = self.precision @ (self.mean[:, None] - known[terms])
        for group in group_by_gaps(unknown[self.model.layout.owners[self.terms]]):
            factor, cells = (
                factorise(group.block(self.precision)),
                GapGroup(terms[group.terms], group.rows),
            )
            draws = gaussian_step(factor, slopes[group][..., None], self.normal[group.terms])
            draws += known[cells][..., None]
            z[cells.terms, cells.rows, : self.n_draws // 2] = draws.float()
            gaussians.append((cells, factor, draws.mean(dim=2, keepdim=True)))
        return gaussians

    def _guided_densities(
        self, z: Tensor, gaussians: list[tuple[GapGroup, Tensor, Tensor]]
    ) -> Tensor:
        """Return each guided cell's factor in the Gaussian's density, in its place in ``z``."""
        densities = torch.empty_like(z)
        for cells, factor, mean in gaussians:
            whitened = (factor.mT @ (z[cells] - mean)).float()
            heights = (factor.diagonal(dim1=1, dim2=2) / math.sqrt(2 * math.pi)).log().float()
            densities[cells] = whitened.square_().mul_(-0.5).add_(heights[..., None])
        return densities


def _matching_gaussian(model: Model, terms: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return the mean and the precision of a Gaussian on ``terms`` that has the model's graph."""
    layout, mean = model.layout, model.moments.mean
    design, owners = Design(mean[:, None], model.n_rows, mean, model.moments), layout.owners
    slots = design.slots(model.parents[owners[terms]][:, owners] & layout.plain)
    weights, _, variances = design.least_squares(terms, slots)
    unmixing = weights[:, 0, terms].neg_().fill_diagonal_(1)
    floors = mean.new_tensor(MIN_LABEL_VARIANCE * ~layout.where("has_density")[owners[terms]])
    return mean[terms], (unmixing.T / variances.maximum(floors)) @ unmixing


def _clusters(parents: Edges, unknown: Tensor) -> Tensor:
    """Label each node in each row, alike where an equation reads an unknown cell of the other."""
    (n_nodes, n), (effects, causes) = unknown.shape, np.nonzero(parents)
    edge, row = np.nonzero(unknown.cpu().numpy()[causes])
    links = effects[edge] * n + row, causes[edge] * n + row
    graph = coo_array((np.ones(len(row), dtype=bool), links), shape=(n_nodes * n,) * 2)
    return unknown.new_tensor(connected_components(graph, directed=False)[1], dtype=torch.long)
