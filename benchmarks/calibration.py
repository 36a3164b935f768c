"""Fit the weights of the judge of directions to simulated tables, and write them to the package.

    python -m benchmarks.calibration --tables 1800 --cache evidence.pickle

No real table has any part in this.
"""

import argparse
import json
import pickle
import warnings
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import approx_fprime, least_squares
from scipy.special import rel_entr

from benchmarks.awkward import simulate
from skcausalmiss import MLiNGAM
from skcausalmiss._search.directions import judge
from skcausalmiss._search.directions.colliders import Triples
from skcausalmiss._search.directions.evidence import Evidence
from skcausalmiss._search.directions.propagation import Ties, ties_of

PRIOR_SD = 2.0  # of each weight
# A chance is given that the pair is joined. Still, a false pair must not look sure.
FALSE_PAIR = 0.3  # what one counts for
HINT_FIT = "constant", "two columns"
COLLIDER_FIT = "constant", "sparse", "rows", "weak edge", "unseen"
NO_FIT = "two columns", "reading"  # signs that the trust in a verdict gives no weight


class Case(NamedTuple):
    """What the judge saw of one table, and that table's true graph."""

    evidence: Evidence
    truth: np.ndarray


def gather(seed: int) -> Case | None:
    """Fit one table, and keep the evidence on its directions."""
    table, truth = simulate(seed)
    spy = patch.object(judge, "chances_of", wraps=judge.chances_of)
    with spy as chances_of, warnings.catch_warnings(action="ignore"):
        columns = MLiNGAM(random_state=seed).fit(table)._encoding.columns
    if not chances_of.called:
        return None
    return Case(chances_of.call_args.args[0], truth[np.ix_(columns, columns)])


def targets_of(case: Case) -> np.ndarray:
    """Return 1 for a right arrow, 0 for a reversed one, and a half where the pair is not joined."""
    return (0.5 + 0.5 * case.truth - 0.5 * case.truth.T)[case.evidence.edges]


def stacked(cases: list[Case]) -> tuple[Evidence, tuple[Ties, Ties]]:
    """Join the evidence of all tables, as if their graphs were the parts of one."""
    parts = [case.evidence for case in cases]
    starts = np.cumsum([0] + [len(part.verdict) for part in parts[:-1]])

    def joined(field: str) -> dict[str, np.ndarray]:
        dicts = [getattr(part, field) for part in parts]
        return {name: np.hstack([one[name] for one in dicts]) for name in dicts[0]}

    def renumbered(ties: list[Ties]) -> Ties:
        edges = [one.edges + start for one, start in zip(ties, starts, strict=True)]
        return Ties(np.hstack(edges), np.hstack([one.signs for one in ties]))

    evidence = parts[0]._replace(
        verdict=np.concatenate([part.verdict for part in parts]),
        fit=joined("fit"),
        hints=joined("hints"),
        triples=Triples(*map(np.concatenate, zip(*(part.triples for part in parts), strict=True))),
    )
    pairs, triangles = zip(*(ties_of(part.edges, part.triples) for part in parts), strict=True)
    return evidence, (renumbered(pairs), renumbered(triangles))


def calibrate(cases: list[Case]) -> dict:
    """Return the weights whose chances have the least log loss, under a Gaussian prior."""
    (evidence, ties), targets = stacked(cases), np.concatenate([*map(targets_of, cases)])
    n_edges = np.array([len(case.evidence.verdict) for case in cases])
    # The edges of one table share its flaws, so they count for less than as many tables.
    sizes = np.repeat(n_edges**-0.5, n_edges) * np.where(targets == 0.5, FALSE_PAIR, 1)
    start = {
        "trust": {name: 0.0 for name in evidence.fit if name not in NO_FIT},
        "hints": dict.fromkeys(evidence.hints, 0.0),
        "hint trust": dict.fromkeys(HINT_FIT, 0.0),
        "model": {"slope": 0.3, "level": 2.0},
        "collider trust": dict.fromkeys(COLLIDER_FIT, 0.0),
        "colliders": dict.fromkeys(judge.collider_signs(evidence.triples), 0.1),
    }
    names = [(group, name) for group, weights in start.items() for name in weights]

    def unpacked(vector: np.ndarray) -> dict:
        values = dict(zip(names, vector.tolist(), strict=True))
        return {group: {name: values[group, name] for name in start[group]} for group in start}

    def residuals(vector: np.ndarray) -> np.ndarray:
        """Return what squares to the deviance, so that Gauss-Newton steps apply."""
        chances = judge.chances_of(evidence, ties, unpacked(vector)).clip(1e-9, 1 - 1e-9)
        deviances = 2 * sizes * (rel_entr(targets, chances) + rel_entr(1 - targets, 1 - chances))
        return np.hstack([np.sign(targets - chances) * np.sqrt(abs(deviances)), vector / PRIOR_SD])

    # Belief propagation is rough on a fine scale, so the differences take long steps.
    def slopes(vector: np.ndarray) -> np.ndarray:
        return approx_fprime(vector, residuals, 0.02)

    first = [start[group][name] for group, name in names]
    return unpacked(least_squares(residuals, first, slopes, x_scale=1.0, ftol=1e-5).x.round(2))


def main() -> None:
    """Gather the evidence, fit the weights and write them."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=1800)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", type=Path, help="keeps the evidence between runs")
    options = parser.parse_args()
    if options.cache and options.cache.exists():
        found = pickle.loads(options.cache.read_bytes())
    else:
        found = Parallel(options.jobs)(map(delayed(gather), range(options.tables)))
        found = [tuple(case) for case in found if case]
        if options.cache:
            options.cache.write_bytes(pickle.dumps(found))
    text = json.dumps(calibrate([Case(*case) for case in found]), indent=2)
    Path(judge.__file__).with_name("weights.json").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
