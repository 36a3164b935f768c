"""Show what each part of EncoderRLDiscovery contributes: ``python -m benchmarks.ablation``."""

import argparse
import time
import warnings
from collections.abc import Iterator

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from benchmarks.methods import published
from benchmarks.problems import RL_PAPER
from benchmarks.report import rst_table
from skcausalmiss import EncoderRLDiscovery
from skcausalmiss.metrics import shd

VARIANTS = ["default", "policy", "policy-cold", "untrained", "published", "published-cold"]


def parameters(variant: str, as_published: dict, policy_steps: int | None) -> dict:
    """Return a variant's parameters. A cold one skips ImNet's pre-training."""
    name, _, cold = variant.partition("-")
    same_budget = {"max_iter": policy_steps, "n_iter_no_change": None}
    chosen = {
        "default": {},
        "policy": {"refine": False},
        "untrained": {"refine": False, "learning_rate": 0, **same_budget},
        "published": as_published,
    }[name]
    return chosen | ({"pretrain_iter": 0} if cold else {})


def measure(name: str, seed: int, options: argparse.Namespace) -> Iterator[dict]:
    """Yield the figures of each variant on one table."""
    problem, policy_steps = RL_PAPER[name], None
    X, _, truth = problem.draw(seed)
    as_published = {"regression": problem.regression, **published(X.shape[1], options.steps)}
    for variant in sorted(options.variants, key=VARIANTS.index):
        model = EncoderRLDiscovery(device=options.device, random_state=seed)
        start = time.process_time()
        model.set_params(**parameters(variant, as_published, policy_steps)).fit(X)
        if variant == "policy":
            policy_steps = model.n_iter_
        yield {
            "variant": variant,
            "SHD": shd(truth, model.adjacency_matrix_),
            "graphs": model.n_iter_ * model.batch_size,
            "CPU seconds": time.process_time() - start,
        }


def main() -> None:
    """Print a table of means for each problem."""
    parser = argparse.ArgumentParser(description=__doc__)
    linear = [name for name, problem in RL_PAPER.items() if problem.regression == "linear"]
    parser.add_argument("--problems", nargs="+", choices=RL_PAPER, default=linear)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2000, help="of the published configuration")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if "untrained" in options.variants and "policy" not in options.variants:
        parser.error("untrained gets as many graphs as policy took, so it needs that variant")
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in options.problems:
        records = [row for seed in range(options.seeds) for row in measure(name, seed, options)]
        runs = pd.DataFrame(records).groupby("variant", sort=False)
        table = runs.mean().round(1).astype({"graphs": int}).assign(each=runs["SHD"].agg(list))
        print(f"\n{name}\n\n{rst_table(table.reset_index())}", flush=True)


if __name__ == "__main__":
    main()
