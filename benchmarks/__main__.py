"""Run the benchmark. Progress goes to stderr, and the tables to stdout as reStructuredText."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import report
from benchmarks.methods import BUDGETED, Settings
from benchmarks.problems import PROBLEMS, WARM_UP
from benchmarks.suites import SUITES, Suite, faults
from benchmarks.worker import Worker
from skcausalmiss._torch import resolve_device
from skcausalmiss.datasets import fetch_sachs

QUICK_STEPS = 2


def parse(arguments: list[str] | None) -> argparse.Namespace:
    """Read and check the command line."""
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="\n".join(
            f"{name}: {suite.title} ({suite.seeds} seeds)\n"
            f"  problems: {' '.join(suite.problems)}\n  methods: {' '.join(suite.methods)}"
            for name, suite in SUITES.items()
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", help="default: all but quick")
    add("--problems", nargs="+", help="only these")
    add("--methods", nargs="+", help="only these")
    add("--seeds", type=int, help="tables for each problem; 0 only prints --results")
    add("--first-seed", type=int, default=0)
    add("--timeout", type=float, default=600, help="seconds for one run (default: 600)")
    add("--rl-steps", type=int, help=f"for {', '.join(sorted(BUDGETED))} (default: the paper's)")
    add("--threads", type=int, default=1, help="for every method (default: 1)")
    add("--device", default="cpu", help="for the methods that take one (default: cpu)")
    add("--data-home", help="the folder for the Sachs table")
    add("--results", type=Path, help="add each run to this file, and print all that it holds")
    options = parser.parse_args(arguments)

    options.suites = options.suites or [name for name in SUITES if name != "quick"]
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {sorted(unknown)}: choose from {list(SUITES)}")
    for kind in "problems", "methods":
        known = [name for suite in options.suites for name in getattr(SUITES[suite], kind)]
        if unknown := set(getattr(options, kind) or ()) - set(known):
            parser.error(f"the {kind} {sorted(unknown)} are not in these suites: see --help")
        setattr(options, kind, getattr(options, kind) or known)
    try:
        options.device = str(resolve_device(options.device))
    except ValueError as error:
        parser.error(str(error))
    return options


def run_suite(name: str, options: argparse.Namespace) -> Iterator[dict]:
    """Yield a record for each run, method by method."""
    suite = SUITES[name]
    n_seeds = suite.seeds if options.seeds is None else options.seeds
    seeds = range(options.first_seed, options.first_seed + n_seeds)
    steps = options.rl_steps or (QUICK_STEPS if name == "quick" else None)
    problems = [p for p in suite.problems if seeds and p in options.problems and _is_at_hand(p)]
    for method in (method for method in suite.methods if method in options.methods):
        warm_up = partial(suite.measure, method, WARM_UP, Settings(0, options.device, rl_steps=1))
        with Worker(warm_up, options.timeout) as worker:
            for problem in problems:
                runs, label = [], {"suite": name, "problem": problem, "method": method}
                for seed in seeds:
                    settings = Settings(seed, options.device, steps)
                    run = worker.run(suite.measure, method, PROBLEMS.get(problem), settings)
                    runs.append(run)
                    yield label | {"seed": seed} | run
                    if run.get("failure", "").startswith("timed out"):
                        break
                _log(*label.values(), *map(" ".join, report.summarise(runs).items()))
                for reason in {run["reason"] for run in runs if "reason" in run}:
                    _log(f"    {reason:.200}")


def _log(*parts: str) -> None:
    print(*parts, sep=" | ", file=sys.stderr)


def _is_at_hand(problem: str) -> bool:
    try:
        if problem == "sachs":
            fetch_sachs()
    except OSError as error:
        _log(f"Skipping sachs. {error}")
        return False
    return True


def _latest(results: Path) -> list[dict]:
    """Read the file's runs. A later one replaces its like."""
    runs = map(json.loads, results.read_text().splitlines())
    return list({(r["suite"], r["problem"], r["method"], r["seed"]): r for r in runs}.values())


def _print(suite: Suite, records: list[dict]) -> None:
    table = report.table(records, suite.problems, suite.methods, suite.figures)
    print(f"\n.. {suite.title}\n\n{report.rst_table(table)}\n", flush=True)


def main(arguments: list[str] | None = None) -> None:
    """Run the suites, and exit with an error if the quick one finds a fault."""
    options = parse(arguments)
    # The workers inherit these.
    for library in "OMP", "OPENBLAS", "MKL":
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    if options.data_home:
        os.environ["SCIKIT_LEARN_DATA"] = options.data_home

    print(report.environment(options.device, options.threads), flush=True)
    for name in options.suites:
        records = []
        for record in run_suite(name, options):
            records.append(record)
            if options.results:
                with options.results.open("a") as file:
                    print(json.dumps(record), file=file)
        if options.results and options.results.exists():
            records = [record for record in _latest(options.results) if record["suite"] == name]
        if records:
            _print(SUITES[name], records)
        if name == "quick" and (found := faults(records)):
            sys.exit("; ".join(found))


if __name__ == "__main__":
    main()
