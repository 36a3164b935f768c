"""Measure `ImputeThenDiscover`: wrong edges, and how often its 95% intervals hold under MAR."""

import argparse

import numpy as np

from skcausalmiss import ImputeThenDiscover
from skcausalmiss.datasets import ampute, make_linear
from skcausalmiss.metrics import shd


def measure(noise, n_rows, seed):
    """Return the wrong edges of one fit, and whether each true weight is in its interval."""
    complete, truth = make_linear(n_rows, 5, edge_probability=0.5, noise=noise, random_state=seed)
    X, _ = ampute(complete, "MAR", rate=0.3, columns=[0, 1, 2], random_state=seed)
    model = ImputeThenDiscover(random_state=seed).fit(X)
    # An edge that is not found has the interval [0, 0], and so counts as a miss.
    covered = np.abs(model.adjacency_matrix_ - truth) <= 1.96 * model.standard_errors_
    return shd(truth, model.adjacency_matrix_), covered[truth != 0]


def main():
    """Print a line for each kind of noise."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", nargs="+", default=["laplace", "uniform", "exponential"])
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for noise in options.noise:
        errors, covered = zip(*(measure(noise, options.rows, seed) for seed in seeds), strict=True)
        held = np.concatenate(covered)
        print(f"{noise}: SHD {np.mean(errors):.2f}, covers {held.mean():.1%} of {len(held)}")


if __name__ == "__main__":
    main()
