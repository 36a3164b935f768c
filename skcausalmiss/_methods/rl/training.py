"""Train an agent round by round, within a budget of steps and of time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from tqdm.auto import tqdm

from skcausalmiss._graph.algorithms import Edges, predecessors, topological_order
from skcausalmiss._methods.deadline import Deadline
from skcausalmiss._methods.regressions import Regression
from skcausalmiss._methods.rl.acyclicity import Penalty, Projection
from skcausalmiss._methods.rl.agent import Agent
from skcausalmiss._search.order import MAX_PASSES, MIN_GAIN, improve
from skcausalmiss._search.score import LocalScore
from skcausalmiss._search.state import Search
from skcausalmiss._search.structural_em import Proposer

ROUND_STEPS = 1000  # at most
MAX_PLAIN_ROUNDS = 30  # of the local search alone, which take no steps from the budget


@dataclass
class Training:
    """The state of a search by policy gradient."""

    agent: Agent
    environment: Projection | Penalty
    max_steps: int
    patience: float  # steps without a better graph that end a round
    deadline: Deadline
    progress: tqdm
    rewards: list[float] = field(default_factory=list)  # of each step, for a row

    @property
    def is_spent(self) -> bool:
        """Whether the steps or the time have run out."""
        return len(self.rewards) >= self.max_steps or self.deadline.has_passed

    @property
    def may_stop(self) -> bool:
        """Whether the policy may stop before its budget is spent."""
        return self.patience < math.inf and self.environment.is_settled()

    def run_round(self, score: LocalScore, most_steps: int) -> Edges:
        """Take at least one step, and go on while the best graph improves. Return that, pruned."""
        self.environment.start_round(score)
        idle, record = 0, math.inf
        for _ in range(most_steps):
            self.rewards.append(self.agent.step(self.environment.reward) / score.design.n_rows)
            self.progress.update()
            idle += 1
            if self.environment.lowest < record - MIN_GAIN:
                idle, record = 0, self.environment.lowest
            if self.is_spent or (idle >= self.patience and self.may_stop):
                break
        pool = self.environment.best_dag()
        return score.select(score.nodes, pool, pool)


@dataclass
class PolicyProposer(Proposer):
    """Proposes the policy's best graph. To ``refine`` is to search near it and near the last.

    Beside that search the policy trains only where it is of use. Its first step gives a second
    start, and if both end at one cost the search is not stuck. If they do not, the policy goes on
    for as long as each round of it leads to a better graph than the search finds alone.
    """

    training: Training
    search: Search
    regression: Regression
    refine: bool
    n_contests: int = 0  # rounds that were to show whether the policy is of use
    is_retired: bool = False
    was_cut: bool = False  # whether time ran out in a round that would have ended by itself

    @property
    def is_done(self) -> bool:
        """Whether the search may end once the graph is stable."""
        return self.is_retired if self.refine else self.training.may_stop

    def rounds(self) -> Iterator[None]:
        """Offer rounds while the budget lasts."""
        n_plain = 0
        while n_plain < MAX_PLAIN_ROUNDS and not self.training.is_spent:
            n_plain += self.is_retired
            yield

    def propose(self, score: LocalScore, edges: Edges) -> Edges:
        """Return the best graph that a round finds on the latest draws."""
        training = self.training
        has_steps = len(training.rewards) < training.max_steps
        if self.refine:
            found = self._improve(score, edges)
            found = self._challenge(score, found) if has_steps and not self.is_retired else found
        elif not has_steps:
            found = score.select(score.nodes, edges, predecessors(topological_order(edges)))
        else:
            found = training.run_round(score, ROUND_STEPS)
        self.was_cut = training.patience < math.inf and training.deadline.has_passed
        # The candidate parents, a shared variance and the density all follow the graph.
        self.search.forms = self.regression.forms(self.search, found)
        return found

    def _challenge(self, score: LocalScore, leader: Edges) -> Edges:
        """Train for a round, and return the better of ``leader`` and of where the policy leads."""
        training, n_steps = self.training, ROUND_STEPS
        if is_contest := training.may_stop:
            n_steps = int(min(training.patience, n_steps)) if self.n_contests else 1
        rival = self._improve(score, training.run_round(score, n_steps))
        gain = score.total(leader) - score.total(rival)
        if is_contest:
            self.is_retired = (gain if self.n_contests else abs(gain)) < MIN_GAIN
            self.n_contests += 1
        return rival if gain >= MIN_GAIN else leader

    def _improve(self, score: LocalScore, edges: Edges) -> Edges:
        return improve(score, edges, self.training.deadline.during(range(MAX_PASSES)))
