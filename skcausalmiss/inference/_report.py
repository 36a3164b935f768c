"""The findings on a model's assumptions, and the advice that goes with each."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skcausalmiss._data import Data
from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._indices import marked
from skcausalmiss._messages import listing
from skcausalmiss._sem.model import Model
from skcausalmiss.inference._evidence import MIN_TEST_ROWS, Sign, gather_evidence

STATUSES = PROBLEM, UNTESTED, OK = "problem", "untested", "ok"
NON_GAUSSIAN_LEVEL = 0.01
GAUSSIAN_ROWS = 150  # with fewer, even uniform or Laplace noise often passes for Gaussian

NOTHING = "Nothing to do."
MORE_ROWS = "Take this as assumed, not shown. More rows, or fewer gaps nearby, would allow a test."


class Finding(NamedTuple):
    """One row of the report."""

    check: str
    column: Hashable
    other: Hashable
    status: str
    rows: int
    p_value: float
    finding: str
    advice: str


class Wording(NamedTuple):
    """What to say of a test. The texts may name ``column``, ``other``, ``partner``, ``family``."""

    check: str
    untested: str
    ok: str
    problem: str
    advice: str


LINEARITY = Wording(
    "linearity",
    "Too few rows, or too few of a rare value, show the equation of {column}.",
    "No curve or interaction is left in the equation of {column}.",
    "The effect of {other} on {column} is not linear.",
    "Plot {column} against {other}. Transform them (a logarithm often helps), or use "
    "EncoderRLDiscovery, which fits curves. A hidden common cause can also bend a relation.",
)
ON_ITS_SCALE = LINEARITY._replace(
    problem="The effect of {other} on {column} does not have the shape that its {family} "
    "regression gives it.",
    advice="Plot {column} against {other}. Transform {other}, or use EncoderRLDiscovery, which "
    "fits curves. If {column} was read as the wrong kind, say so in column_kinds.",
)
FITTED_CURVES = LINEARITY._replace(
    problem="The fitted curve misses part of the effect of {other} on {column}.",
    advice="Plot {column} against {other}. Transform them, or try another `regression`.",
)
WITHOUT_EDGE = LINEARITY._replace(
    problem="{column} and {other} share a curved relation, for which the graph has no edge."
)
FORBIDDEN_EDGE = WITHOUT_EDGE._replace(
    advice="Plot {other} against {column}. The knowledge rules out {other} as a direct cause, so "
    "look for a relation the other way round, or for a common cause."
)
INTERACTION = LINEARITY._replace(
    problem="The effect of {partner} on {column} changes with {other}: an interaction.",
    advice="Read the weight of {partner} on {column} as an average. To see how it varies, fit the "
    "rows of each label or range of {other} by themselves.",
)
INDEPENDENCE = Wording(
    "independence",
    "Too few rows show the noise of {column} beside other columns.",
    "The noise of {column} looks independent of the columns that it does not cause.",
    "The noise of {column} depends on {other}, which hints at a hidden common cause. A curved "
    "relation, an interaction, a reversed edge or a spread that follows {other} would do the same.",
    "Settle any problem of linearity first. If this one stays, add the columns that could cause "
    "both, and until then do not read a relation between {column} and {other} as causal.",
)
MECHANISM = Wording(
    "mechanism",
    "There are too few gaps in {column}, or too few values, to check their mechanism.",
    "A logistic model fits the gaps in {column}.",
    "The chance of a gap in {column} depends on {other} in a way that is not logistic.",
    "Plot the share of gaps in {column} against {other}. If it bends, transform {other}. Until "
    "then the correction for these gaps, and so the weights around {column}, may be biased.",
)
MECHANISM_INTERACTION = MECHANISM._replace(
    problem="The chance of a gap in {column} depends on an interaction of {other} with {partner}.",
    advice="Fit the rows of each label or range of {other} by themselves. Until then the "
    "correction for these gaps, and so the weights around {column}, may be biased.",
)


@dataclass
class Report:
    """Turns the evidence on a model into findings. Indices are those of the fitted columns."""

    model: Model
    data: Data
    oriented: Edges
    allowed: Edges
    names: list[Hashable]
    alpha: float

    def __post_init__(self) -> None:
        self.evidence = gather_evidence(self.model, self.data)

    def findings(self, order: list[int]) -> Iterator[Finding]:
        """Yield all findings, check by check, with the columns in this order."""
        evidence, edges = self.evidence, self.model.edges
        yield from (self._noise(i) for i in order if i in evidence.gaussian)
        for i in order:
            if sign := evidence.linearity.get(i):
                yield self._dependence(self._wording_of_form(i, sign), sign, i, evidence.rows[i])
        for i in order:
            if sign := evidence.independence.get(i):
                yield self._dependence(INDEPENDENCE, sign, i, evidence.rows[i])
        for i in order:
            yield from self._mechanism(i)
        yield from self._support([(i, j) for i in order for j in order if edges[i, j]])

    def _noise(self, i: int) -> Finding:
        p_value, rows = self.evidence.gaussian[i], self.evidence.rows[i]
        name, is_clear = self._quote(i), rows >= MIN_TEST_ROWS and p_value < NON_GAUSSIAN_LEVEL
        gaussian = f"The noise of {name} cannot be told from Gaussian."
        if is_clear:
            verdict = OK, f"The noise of {name} is not Gaussian.", NOTHING
        elif rows < GAUSSIAN_ROWS:
            verdict = UNTESTED, f"Too few rows show the noise of {name}.", MORE_ROWS
        elif advice := self._gaussian_advice(i):
            verdict = PROBLEM, gaussian, advice
        else:
            verdict = OK, f"{gaussian} No direction rests on its shape alone.", NOTHING
        status, finding, advice = verdict
        p_value = p_value if rows >= MIN_TEST_ROWS else np.nan
        return Finding("noise", self.names[i], None, status, rows, p_value, finding, advice)

    def _gaussian_advice(self, i: int) -> str | None:
        """Return the advice on a Gaussian noise, unless no direction depends on its shape."""
        edges, equations = self.model.edges, self.model.equations
        unoriented = edges & ~self.oriented
        neighbours = [j for j in marked(edges[i] | edges[:, i]) if j in self.evidence.gaussian]
        if doubtful := [j for j in neighbours if unoriented[i, j] or unoriented[j, i]]:
            return (
                f"Do not trust the direction between {self._quote(i)} and "
                f"{listing(self.names[j] for j in doubtful)}. State it in Knowledge, if you can."
            )
        linear = [j for j in neighbours if equations[j].is_linear_gaussian]
        if linear and equations[i].is_linear_gaussian:
            return (
                "One Gaussian noise does no harm. If a neighbour has one too, confirm the "
                "direction between them with bootstrap or Knowledge."
            )
        return None

    def _wording_of_form(self, i: int, sign: Sign) -> Wording:
        equation = self.model.equations[i]
        if sign.partner is not None:
            return INTERACTION
        if not self.model.edges[i, sign.other]:
            return WITHOUT_EDGE if self.allowed[i, sign.other] else FORBIDDEN_EDGE
        if equation.is_curved:
            return FITTED_CURVES
        return LINEARITY if equation.is_linear_gaussian else ON_ITS_SCALE

    def _dependence(self, wording: Wording, sign: Sign, i: int, rows: int) -> Finding:
        words = {
            "column": self._quote(i),
            "other": self._quote(sign.other),
            "partner": None if sign.partner is None else self._quote(sign.partner),
            "family": self.model.equations[i].family.name,
        }
        if np.isnan(sign.p_value):
            other, status, texts = None, UNTESTED, (wording.untested, MORE_ROWS)
        elif sign.p_value >= self.alpha:
            other, status, texts = None, OK, (wording.ok, NOTHING)
        else:
            other, status, texts = self.names[sign.other], PROBLEM, wording[-2:]
        finding, advice = (text.format(**words) for text in texts)
        name = self.names[i]
        return Finding(wording.check, name, other, status, rows, sign.p_value, finding, advice)

    def _mechanism(self, i: int) -> Iterator[Finding]:
        layout = self.model.layout
        for node in layout.n_columns + marked(layout.gappy == i):
            rows = self.evidence.rows[node]
            if self.model.parents[node, i]:
                finding = (
                    f"The gaps in {self._quote(i)} depend on the hidden values themselves, so no "
                    "row shows whether they do so logistically."
                )
                advice = "Refit with and without this column, and trust what the two fits share."
                name = self.names[i]
                yield Finding("mechanism", name, None, UNTESTED, rows, np.nan, finding, advice)
            elif sign := self.evidence.mechanisms.get(i):
                wording = MECHANISM if sign.partner is None else MECHANISM_INTERACTION
                yield self._dependence(wording, sign, i, rows)

    def _support(self, edges: list[tuple[int, int]]) -> Iterator[Finding]:
        known = ~self.data.unknown
        whole = {
            i: int(known[:, [i, *marked(self.model.edges[i])]].all(dim=1).sum())
            for i in dict(edges)
        }
        for i, j in edges:
            rows, effect = int((known[:, i] & known[:, j]).sum()), self._quote(i)
            finding = (
                f"{rows:,} of {len(known):,} rows have both ends of {self._quote(j)} -> {effect}, "
                f"and {whole[i]:,} have the whole equation of {effect}."
            )
            status, advice = OK, NOTHING
            if rows < MIN_TEST_ROWS:
                status = PROBLEM
                advice = "This edge rests mostly on the model. Collect rows that have both ends."
            yield Finding(
                "support", self.names[i], self.names[j], status, rows, np.nan, finding, advice
            )

    def _quote(self, node: int) -> str:
        if node >= len(self.names):
            return f"the gaps in {self._quote(self.model.layout.gappy[node - len(self.names)])}"
        name = self.names[node]
        return listing([name]) if isinstance(name, str) else f"column {name}"


def set_aside(name: Hashable, reason: str) -> Finding:
    """Return the finding on a column that took no part in the fit."""
    finding = f"Column {listing([name])} was set aside, and has no edges: {reason}."
    advice = "If it belongs in the graph, correct the column or give it a kind in column_kinds."
    return Finding("support", name, None, UNTESTED, 0, np.nan, finding, advice)
