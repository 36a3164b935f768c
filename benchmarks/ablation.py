"""Show what each part of EncoderRLDiscovery contributes. Run it with --help for the options.

Each table has 5000 rows of a linear model with equal noise variances, and loses 20% of its cells
at random, as in Huang et al. (2020).
"""

import argparse
import time
import warnings

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from skcausalmiss import EncoderRLDiscovery
from skcausalmiss.datasets import ampute, make_linear
from skcausalmiss.metrics import fdr, shd, tpr

# The columns, the chance of an edge, the noise, and the paper's SHD.
PROBLEMS = {
    "gauss-12": (12, 0.5, "gaussian", 14),
    "lingam-12": (12, 0.5, "power", 7),
    "lingam-30": (30, 0.2, "power", 47),
}
VARIANTS = ["default", "policy", "policy-cold", "untrained", "published", "published-cold"]


def published(n_columns, n_steps):
    """Return the parameters of the paper's configuration."""
    wide = {"token_size": 128, "initial_bias": -10} if n_columns >= 30 else {}
    return {
        "regression": "linear",
        "criterion": "equal_variances",
        "acyclicity": "penalty",
        "refine": False,
        "threshold": 0.3,
        "n_layers": 6,
        "max_iter": n_steps,
        "n_iter_no_change": None,
        **wide,
    }


def settings_of(variant, n_columns, options, policy_steps):
    """Return a variant's parameters. A cold one skips ImNet's pre-training."""
    name, _, cold = variant.partition("-")
    settings = {
        "default": {},
        "policy": {"refine": False},
        "untrained": {
            "refine": False,
            "learning_rate": 0,
            "max_iter": policy_steps,
            "n_iter_no_change": None,
        },
        "published": published(n_columns, options.steps),
    }[name]
    return settings | ({"pretrain_iter": 0} if cold else {})


def measure(problem, seed, options):
    """Yield the figures of each variant on one table."""
    d, density, noise, _ = PROBLEMS[problem]
    shape = {"edge_probability": density, "weight_range": (0.5, 2.0), "noise_scale": 1.0}
    complete, truth = make_linear(5000, d, noise=noise, random_state=seed, **shape)
    X, _ = ampute(complete, rate=0.2, random_state=seed)
    policy_steps = None
    for variant in (variant for variant in VARIANTS if variant in options.variants):
        settings = settings_of(variant, d, options, policy_steps)
        start = time.process_time()
        model = EncoderRLDiscovery(random_state=seed, device=options.device, **settings).fit(X)
        if variant == "policy":
            policy_steps = model.n_iter_
        yield {
            "variant": variant,
            **{m.__name__: m(truth, model.adjacency_matrix_) for m in (shd, fdr, tpr)},
            "graphs": model.n_iter_ * model.batch_size,
            "cpu seconds": time.process_time() - start,
        }


def main():
    """Print a table of means for each problem."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2000, help="of the published configuration")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if "untrained" in options.variants and "policy" not in options.variants:
        parser.error("untrained gets as many graphs as policy took, so it needs that variant")
    warnings.simplefilter("ignore", ConvergenceWarning)
    for problem in options.problems:
        records = [row for seed in range(options.seeds) for row in measure(problem, seed, options)]
        runs = pd.DataFrame(records).groupby("variant", sort=False)
        table = runs.mean().round(2).assign(each=runs["shd"].agg(list))
        print(
            f"\n{problem} (the paper's SHD: {PROBLEMS[problem][-1]})\n{table.to_string()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
