"""The graph that structural EM starts from, chosen on draws that favour no direction.

Later draws follow the graph, and so they defend its mistakes. A sparse start has the fewest.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._data.data import Data
from skcausalmiss._graph.algorithms import Edges, topological_order
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._indices import Indices, marked
from skcausalmiss._nodes import FAMILIES
from skcausalmiss._nodes.design import SAMPLE_ROWS, Design
from skcausalmiss._nodes.positive import Logarithm
from skcausalmiss._search.mechanisms import Mechanisms
from skcausalmiss._search.order import PATIENCE, graph_of_order, relocate_nodes
from skcausalmiss._search.pairwise import causal_order
from skcausalmiss._search.score import LocalScore
from skcausalmiss._search.state import Search
from skcausalmiss._search.warm_up import WarmUp
from skcausalmiss._sem.chain import KEPT_ROWS, Chain
from skcausalmiss._sem.forms.catalogue import by_counting, linear_forms
from skcausalmiss._sem.forms.form import Penalty
from skcausalmiss._sem.layout import Layout, columns_of

PAIRWISE_ROWS = 2500  # the first order only has to be near: the reversals see more rows
# An edge must explain this much deviance a row, and more if its ends are seldom observed
# together. The others have to earn their way in.
FIRST_PENALTY = 0.1
SKEWED = 0.75  # the skewness from which a column's logarithm differs much from its value
HEAVY_TAILED = 20.0  # the kurtosis from which least squares is weak; the exponential's is 9
UNEVEN = 0.1  # a correlation of the residuals' size with the prediction that matters


def first_search(
    warm_up: WarmUp, constraints: Constraints, penalty: Penalty, order: Indices | None = None
) -> Search:
    """Return a search that stands at a sparse graph near ``order``, or else near DirectLiNGAM's."""
    gaussian, owners, copies = warm_up.chain, warm_up.relaxation.owners, warm_up.copies
    layout, on_terms = warm_up.relaxation.layout, constraints.take(owners)
    if order is None:
        rows = gaussian.z[: len(owners), : PAIRWISE_ROWS * min(gaussian.thinning, 2)]
        terms = causal_order(rows.T, on_terms.precedes)
    else:
        terms = np.argsort(np.argsort(order)[owners], kind="stable")
    # Least squares on the terms is quick, and shows whether the columns need their logarithms.
    forms = linear_forms(gaussian.layout, gaussian.copies.data)
    score = _cautious_score(Search(gaussian, forms, on_terms, penalty, warm_up.mechanisms))
    edges = relocate_nodes(score, graph_of_order(score, terms))
    if _least_squares_fails(score, edges, copies.data, owners):
        layout = with_logarithms(layout, copies.data)
    kept = (layout.where("has_density") & layout.logged[: layout.n_nodes])[: layout.n_columns]
    chain = Chain(copies, layout, gaussian.random)
    chain.z, chain.thinning = layout.expand(warm_up.completed(kept)), gaussian.thinning
    mechanisms = Mechanisms.of(layout, copies.data, constraints, penalty)
    mechanisms = replace(mechanisms, parents=warm_up.parents_of_indicators())
    search = Search(chain, linear_forms(layout, copies.data), constraints, penalty, mechanisms)
    if not kept.all():
        terms = topological_order(edges | on_terms.precedes)
        order = np.array([*dict.fromkeys(owners[terms].tolist())])
        score = _cautious_score(replace(search, forms=by_counting(search.forms)))
        edges = relocate_nodes(score, graph_of_order(score, order), PATIENCE)
        score = _cautious_score(search)
    # Barred from the start, such an edge would be made up for by a collider.
    search.constraints = _showable(constraints, copies.data)
    score.bar(~search.constraints.allowed)
    shares = (10 * copies.overlap).clip(1e-6, 1)
    least = FIRST_PENALTY * copies.n_rows * chain.has_gaps / chain.thinning / shares
    edges = score.select(score.nodes, edges, edges, least.clip(min=score.penalty.edge))
    search.adopt(search.score() if kept.all() else score, edges)
    return search


def _cautious_score(search: Search) -> LocalScore:
    """Drawn cells overstate the evidence by about as much as they slow EM down."""
    penalty = Penalty(*(part * search.chain.thinning for part in search.penalty))
    return replace(search, penalty=penalty).score()


def _showable(constraints: Constraints, data: Data) -> Constraints:
    """Forbid the edges that no rows can show: where both ends are known, one is constant."""
    values, known = data.values[:SAMPLE_ROWS], (~data.unknown[:SAMPLE_ROWS]).double()
    rows = (known.T @ known).clamp(min=1)
    varies = (values.square().T @ known / rows - (values.T @ known / rows).square()) > 1e-9
    showable = (varies & varies.T).cpu().numpy() | constraints.required | constraints.required_paths
    return replace(constraints, allowed=constraints.allowed & showable)


def with_logarithms(layout: Layout, data: Data) -> Layout:
    """Return the layout in which each skewed measurement offers its logarithm too."""
    columns = compress(columns_of(data), _tails(data)[0] > SKEWED)
    seen = (column for column in columns if len(column.known) > 2)  # a floor needs a shape
    return layout.deriving({c.node: Logarithm.of(c.known, c.variable.low) for c in seen})


def _tails(data: Data) -> np.ndarray:
    """Return the skewness and the kurtosis of each measurement, and zeros for other columns."""
    values, n_known = data.values[:KEPT_ROWS], (~data.unknown[:KEPT_ROWS]).sum(dim=0).clamp(min=1)
    cubes = values.square() * values
    moments = torch.stack([cubes.sum(dim=0), (cubes * values).sum(dim=0)]) / n_known
    return moments.cpu().numpy() * [FAMILIES[v.kind].has_density for v in data.variables]


def _least_squares_fails(score: LocalScore, edges: Edges, data: Data, owners: Indices) -> bool:
    """Tell whether least squares, on the terms of these ``owners``, fails on a skewed measurement.

    It does where the tails are very heavy, or where the spread of an equation that such a column
    has a part in follows the prediction.
    """
    skewness, kurtosis = _tails(data)[:, owners]
    skewed = skewness > SKEWED
    nodes = marked((kurtosis > 0) & edges.any(axis=1) & (skewed | edges @ skewed))
    if (is_heavy := bool((kurtosis[skewed] > HEAVY_TAILED).any())) or not len(nodes):
        return is_heavy
    design, (form, *_) = score.design, score.forms
    fit = form.family_of(nodes).regress(design, design.slots(form.terms_of(edges[nodes])))
    predicted = fit.predictor(design.sample)[:, 0]
    sizes = (design.sample[nodes] - predicted).abs()
    unknown = data.unknown[: sizes.shape[1], owners].T.float()
    whole = unknown.new_tensor(edges[nodes]) @ unknown + unknown[nodes] == 0
    # Gaussian draws can fake an uneven spread, and so can the choice of the rows without any.
    uneven = (_excess_correlation(sizes, predicted, rows, design) for rows in (whole, whole | True))
    return bool((torch.minimum(*uneven) > UNEVEN).any())


def _excess_correlation(first: Tensor, second: Tensor, used: Tensor, design: Design) -> Tensor:
    """Return the size of each correlation among the ``used`` cells, less three standard errors."""
    n_used = used.sum(dim=1, keepdim=True).clamp(min=1)
    first, second = (
        (x - (x * used).sum(dim=1, keepdim=True) / n_used) * used for x in (first, second)
    )
    return (
        torch.cosine_similarity(first, second).abs() - 3 / (design.row_weight * n_used[:, 0]).sqrt()
    )
