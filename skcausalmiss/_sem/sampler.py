"""Markov chains over the unknown cells of a table."""

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._indices import Indices, marked
from skcausalmiss._nodes.continuous import Additive
from skcausalmiss._nodes.family import Linear, pick
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.gaps import GapGroup, factorise, gaussian_step, group_by_gaps
from skcausalmiss._sem.model import Model, log_likelihood_of
from skcausalmiss._torch import Random, sparse_for

BLOCK_ROWS = 8192  # rows are swept in blocks, which bounds memory and suits the cache
MIRROR_CHANCE = 0.2  # a parabola in a child leaves two places for a cell


class Sampler:
    """Redraws the unknown cells of each row given its other cells and its indicators.

    The gaps of linear additive equations move together. Any other moves by itself.
    """

    def __init__(self, unknown: Tensor, random: Random) -> None:
        self.random, self.blocks = random, unknown.split(BLOCK_ROWS, dim=1)
        self.has_gaps = unknown.any(dim=1).cpu().numpy()
        self._joint: Indices = np.zeros(0, dtype=np.intp)
        self._groups: list[list[GapGroup]] = []

    def sweep(self, model: Model, z: Tensor) -> None:
        """Move every unknown cell of the terms ``z`` once, in place."""
        blocks, alone = z.split(BLOCK_ROWS, dim=1), self.has_gaps.copy()
        for linear in (group for group in model.groups if group.is_linear_gaussian):
            if self.has_gaps[linear.nodes].any():
                self._sweep_jointly(model, linear, blocks)
            alone[linear.nodes] = False
        for node in marked(alone).tolist():
            own, children = model.equations[node], model.among(model.children_of([node]))
            own_terms = marked(model.layout.owners == node)
            for block, unknown in zip(blocks, self.blocks, strict=True):
                if len(rows := unknown[node].nonzero()[:, 0]):
                    cells = block.gather(1, rows.expand(len(block), -1))
                    self._redraw(model, own, children, cells)
                    block[own_terms[:, None], rows] = cells[own_terms]

    def _sweep_jointly(self, model: Model, linear: Equations, blocks: tuple[Tensor, ...]) -> None:
        if not np.array_equal(linear.nodes, self._joint):
            self._joint = linear.nodes
            self._groups = [group_by_gaps(unknown[linear.nodes]) for unknown in self.blocks]
        moved = linear.nodes[self.has_gaps[linear.nodes]]
        others = model.children_of(moved)
        others[linear.nodes] = False
        children = model.among(others)
        nodes = torch.as_tensor(linear.nodes, device=blocks[0].device)
        for z, groups in zip(blocks, self._groups, strict=True):
            steps = self._joint_steps(linear, z, groups)
            if children:  # this correction is what undoes MNAR's bias
                trial = z.float()
                before = log_likelihood_of(children, trial)
                model.layout.refresh(trial.index_add_(0, nodes, steps.float()), moved)
                gain = log_likelihood_of(children, trial) - before
                steps *= self.random.uniform(len(gain)) < gain.exp_()
            z.index_add_(0, nodes, steps)
            model.layout.refresh(z, moved)

    def _joint_steps(self, linear: Equations, z: Tensor, groups: list[GapGroup]) -> Tensor:
        """Draw each row's gaps together: they are Gaussian, given the noise's components."""
        assert isinstance(linear.family, Additive)
        assert isinstance(linear.predictor, Linear)
        noise, unmixing = linear.family.noise, unmixing_of(linear)
        residuals = z[linear.nodes] - linear.predictor(z)[:, 0]
        if noise.is_gaussian:
            precisions = noise.scale**-2
            shared = unmixing.T @ (precisions * unmixing)
        else:
            uniform = self.random.uniform(*residuals.shape)
            means, precisions = noise.draw_components(residuals, uniform)
            residuals -= means
            # Most pairs share no equation. They all point to the first entry, a zero.
            first, second = (unmixing.T.abs() @ unmixing.abs()).tril().nonzero().T
            shared = first.new_zeros(unmixing.shape)
            shared[first, second] = shared[second, first] = torch.ones_like(first).cumsum(dim=0)
            products = torch.nn.functional.pad(unmixing[:, first] * unmixing[:, second], (1, 0))
            products = sparse_for(products.T, z.shape[1])
        slopes = sparse_for(-unmixing.T, z.shape[1]) @ residuals.mul_(precisions)
        steps = torch.zeros_like(slopes)
        for group in groups:
            precision = group.block(shared)
            if not noise.is_gaussian:
                entries = (products @ precisions.index_select(1, group.rows[:, 0])).T
                precision = entries.gather(1, precision.flatten(1)).view(precision.shape)
            cells = group.terms * z.shape[1] + group.rows
            normal = self.random.normal(*cells.shape, 1)
            steps.put_(
                cells, gaussian_step(factorise(precision), slopes.take(cells)[..., None], normal)
            )
        return steps

    def _redraw(self, model: Model, own: Equations, children: list[Equations], z: Tensor) -> None:
        """Redraw one node in all the rows of ``z``."""
        (node,), family, predictors = own.nodes, own.family, own.predictor(z)
        if not children:
            z[node] = family.draw(predictors, self.random.uniform(1, z.shape[1]))[0]
            model.layout.refresh(z, [node])
            return
        values, log_weights = family.candidates(predictors, z[node, None], self.random)
        self._choose(model, node, children, z, values, log_weights)
        if family.has_density:
            # A cell that its children pin down must also wander, by steps of many sizes.
            size, mirror = self.random.uniform(2, z.shape[1])
            step = (values[-1] - values[-2]) * 30 ** (size - 0.8)
            values = torch.stack([z[node], z[node].where(mirror > MIRROR_CHANCE, -z[node]) + step])
            log_weights = family.log_density(predictors.repeat(1, 1, 2), values.view(1, -1))
            self._choose(model, node, children, z, values, log_weights.view(2, -1))

    def _choose(
        self,
        model: Model,
        node: int,
        children: list[Equations],
        z: Tensor,
        values: Tensor,
        log_weights: Tensor,
    ) -> None:
        """Give the node one of ``values`` in each row, by their weights and its children."""
        tried = z.float().repeat(1, len(values))
        tried[node] = values.flatten()
        model.layout.refresh(tried, [node])
        log_weights = log_likelihood_of(children, tried).view(values.shape) + log_weights
        chosen = pick(log_weights.softmax(dim=0).float(), self.random.uniform(z.shape[1]))
        z[node] = values.gather(0, chosen[None])[0]
        model.layout.refresh(z, [node])


def unmixing_of(linear: Equations) -> Tensor:
    """Return ``I - B`` among the nodes of linear equations."""
    assert isinstance(linear.predictor, Linear)
    return linear.predictor.weights[:, 0, linear.nodes].neg_().fill_diagonal_(1)
