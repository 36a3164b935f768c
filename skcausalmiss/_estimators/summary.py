"""A fit in plain words. Each function writes one section, which is empty if it has no news."""

import textwrap
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from skcausalmiss._data import Encoding, Schema
from skcausalmiss._data.options import KINDS
from skcausalmiss._estimators.coefficients import in_user_units
from skcausalmiss._indices import marked
from skcausalmiss._labels import distinct_texts, one_line, percent, signed
from skcausalmiss._nodes.family import Linear
from skcausalmiss._sem.model import Model

_WIDTH = 88
_FEW_GAPS = 0.05  # a share so small that how it is filled seldom moves a result
_OPEN = {
    "--": "open, since the data do not tell which of the two is the cause",
    "??": "open, since the model fits neither way. A hidden common cause, an error of measurement "
    "or a curve would do that",
}
_TYPES = {
    "MCAR": "no column was found to explain the gaps",
    "MAR": "the gaps depend on complete columns only",
    "MNAR": "the gaps depend on values that can be missing themselves",
}


class Summary(str):
    """Text that shows as itself, with no quotes or escapes, at a prompt and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    @classmethod
    def of(cls, *sections: str) -> Self:
        """Join the sections that are not empty."""
        return cls("\n\n".join(filter(None, sections)))


@dataclass(frozen=True)
class Counts:
    """The size of a table and of its gaps. Empty rows count in ``n_empty`` alone."""

    n_rows: int
    n_complete: int
    n_empty: int
    n_gaps: np.ndarray

    @classmethod
    def of(cls, gaps: np.ndarray) -> Self:
        """Count in a table's mask of gaps."""
        n_empty, n_complete = int(gaps.all(axis=1).sum()), int((~gaps.any(axis=1)).sum())
        return cls(len(gaps) - n_empty, n_complete, n_empty, gaps.sum(axis=0) - n_empty)


class Column(NamedTuple):
    """One of the user's columns, in the words that the sections share."""

    text: str
    kind: str
    detail: str = ""  # of how it was read
    ends: tuple[str, str] = ("low", "high")
    step: str = ""  # of it as a cause, unless that is one unit
    is_curved: bool = False

    @classmethod
    def all_of(cls, schema: Schema, encoding: Encoding, model: Model | None) -> list[Self]:
        """Describe every column."""
        texts = distinct_texts(schema.names).values()
        columns = [cls(*words) for words in zip(texts, encoding.kinds, strict=True)]
        facts = zip(
            encoding.columns, encoding.variables, encoding.centre, encoding.scale, strict=True
        )
        for k, (j, variable, centre, scale) in enumerate(facts):
            column, coding, levels = columns[j], schema.codings[j], encoding.level_names(k)
            if column.kind == "nominal":
                column = column._replace(detail=_count_labels(levels))
            elif column.kind == "binary":
                low, high = map(_quoted, levels[:: 1 if scale > 0 else -1])
                step = f"if {column.text} is {high}, not {low}" * (coding.labels is not None)
                column = column._replace(ends=(low, high), step=step)
            elif variable.pile is not None and coding.is_number:
                pile = in_user_units(variable.pile, centre, scale)
                column = column._replace(detail=f"pile at {_quoted(pile)}")
            elif coding.labels is not None:
                column = column._replace(step="per level")
            if coding.is_time:
                column = column._replace(detail="in days", step="per day")
            assert model is not None
            columns[j] = column._replace(is_curved=model.equations[k].is_curved)
        return columns


def describe_table(estimator: str, counts: Counts, n_fitted: int, row_weight: float) -> str:
    """Say what was fitted to how much."""
    size = f"{_count(counts.n_rows, 'row')} and {_count(len(counts.n_gaps), 'column')}"
    sentences = [f"{estimator} fitted to {size}."]
    if n_gaps := int(counts.n_gaps.sum()):
        share = percent(n_gaps / counts.n_rows / len(counts.n_gaps))
        complete = _count(counts.n_complete, "complete row")
        sentences.append(f"The table has {_count(n_gaps, 'gap')} ({share}) and {complete}.")
    else:
        sentences.append("The table has no gaps.")
    if counts.n_empty:
        sentences.append(f"Left out: {_count(counts.n_empty, 'empty row')}.")
    if n_fitted < counts.n_rows:
        sentences.append(f"The fit used a random sample of {_count(n_fitted, 'row')}.")
    if (worth := round(n_fitted * row_weight)) < n_fitted:
        sentences.append(f"Some rows are copies, so the table counts as {_count(worth, 'row')}.")
    return "\n".join(sentences)


def describe_kinds(columns: list[Column]) -> str:
    """Say how each fitted column was read."""
    lines = []
    for kind in (kind for kind in KINDS if kind != "ignored"):
        if alike := [c.text + f" ({c.detail})" * bool(c.detail) for c in columns if c.kind == kind]:
            lines += _wrapped(f"{kind}: {', '.join(alike)}")
    return _section("Columns were read as", lines) if lines else ""


def describe_edges(
    edges: pd.DataFrame, names: list[Hashable], columns: list[Column], is_flawed: np.ndarray
) -> str:
    """List the edges of ``get_edges`` with their scales, and the fitted columns that have none."""
    if edges.empty:
        return "No edges were found."
    named = dict(zip(names, columns, strict=True))
    rows = []
    for edge, arrow in zip(edges.itertuples(), _arrows(edges, names, is_flawed), strict=True):
        cause, effect = named[edge.cause], named[edge.effect]
        weight, scale = _weight(edge.weight, cause, effect)
        chance = f"{percent(edge.direction_probability):>4}"
        rows.append((cause.text, arrow, effect.text, chance, weight, scale))
    lines = _aligned(rows)
    lines.append("Unless noted, a weight is the effect's mean change per unit of the cause.")
    if any(scale.startswith("strength") for *_, scale in rows):
        lines.append("A strength is a typical size. See get_coefficients() and total_effect().")
    lines += _legend({arrow for _, arrow, *_ in rows})
    linked = {*edges["cause"], *edges["effect"]}
    if alone := [c.text for name, c in named.items() if c.kind != "ignored" and name not in linked]:
        lines += _wrapped(f"No edges: {', '.join(alone)}.")
    return _section(
        f"{_count(len(edges), 'edge')} (cause -> effect, chance of that direction, weight)", lines
    )


def describe_gaps(
    counts: Counts,
    missingness: np.ndarray,
    types: np.ndarray,
    columns: list[Column],
    together: list[list[int]],
    is_unidentified: np.ndarray,
) -> str:
    """Say of each column with gaps how many it has, and what makes them more likely."""
    gappy = marked(counts.n_gaps)
    if not len(gappy):
        return ""
    n_digits, rows, notes = len(f"{counts.n_gaps.max():,}"), [], []
    for i in gappy:
        causes = [_cause_of_gaps(columns[j], j == i, w) for j, w in enumerate(missingness[i]) if w]
        is_fitted = columns[i].kind != "ignored"
        first, *others = causes or [
            "no cause found" if is_fitted else "set aside, so no cause was sought"
        ]
        n_gaps, share = counts.n_gaps[i], percent(counts.n_gaps[i] / counts.n_rows)
        rows.append((columns[i].text, f"{n_gaps:{n_digits},} {f'({share})':>6}", types[i], first))
        rows += [("", "", "", other) for other in others]
        hidden = marked((missingness[i] != 0) & (counts.n_gaps > 0))
        n = int(counts.n_gaps[hidden].sum())
        if i not in hidden and 0 < n <= _FEW_GAPS * counts.n_rows:
            notes.append(
                f"{columns[i].text} is nearly MAR: it is MNAR only through {_count(n, 'gap')} in "
                f"{', '.join(columns[j].text for j in hidden)}."
            )
    notes += [unidentified(columns[j].text, missingness[j, j]) for j in marked(is_unidentified)]
    notes += [f"Missing together: {', '.join(columns[j].text for j in g)}." for g in together]
    key = [f"{kind}: {meaning}." for kind, meaning in _TYPES.items() if kind in types]
    lines = _aligned(rows) + key + [line for note in notes for line in _wrapped(note)]
    return _section(f"Gaps in {_count(len(gappy), 'column')}", lines)


def unidentified(column: str, weight: float) -> str:
    """Say what was done about the self-masking of a column that has no neighbours."""
    if weight:
        return (
            f"Nothing in the table shows how strongly {column} hides itself, as it has no edge. "
            "The weight is assumed: 1 in log odds for each standard deviation."
        )
    return (
        f"Nothing in the table shows whether the high or the low values of {column} are hidden, as "
        "it has no edge. Its weight stays 0, and its gaps are filled as if at random. Give the "
        "side in Knowledge(self_masking_high=...) or self_masking_low."
    )


def missing_together(model: Model | None, encoding: Encoding) -> list[list[int]]:
    """Group the user's columns in which a gap makes a gap in another more likely."""
    if model is None or not len(gappy := model.layout.gappy):
        return []
    indicators = list(range(model.layout.n_columns, model.layout.n_nodes))
    predictors = (model.equations[node].predictor for node in indicators)
    weights = [p.weights[0, 0, indicators].tolist() for p in predictors if isinstance(p, Linear)]
    labels = connected_components(np.greater(weights, 0), directed=False)[1]
    groups = (sorted(encoding.columns[gappy[labels == label]].tolist()) for label in set(labels))
    return sorted(group for group in groups if len(group) > 1)


def describe_outliers(outliers: np.ndarray, columns: list[Column]) -> str:
    """Say in which columns cells were masked."""
    if not len(outliers):
        return ""
    counts = sorted(Counter(outliers[:, 1].tolist()).items())
    where = ", ".join(f"{n:,} in {columns[j].text}" for j, n in counts)
    text = f"{_count(len(outliers), 'gross outlier')} masked, and listed in outliers_: {where}."
    return "\n".join(_wrapped(text))


def describe_set_aside(set_aside: Mapping[int, str], columns: list[Column]) -> str:
    """Say why each column that took no part in the fit was set aside."""
    if not set_aside:
        return ""
    reasons = (f"{columns[j].text}: {reason}." for j, reason in sorted(set_aside.items()))
    lines = [line for reason in reasons for line in _wrapped(reason)]
    return _section(f"{_count(len(set_aside), 'column')} set aside, with no edges", lines)


def describe_convergence(converged: bool, n_iter: int) -> str:
    """Say whether the search came to rest."""
    if converged:
        return f"Converged after {_count(n_iter, 'iteration')}."
    return (
        f"Not converged: the graph was still changing after {_count(n_iter, 'iteration')}.\n"
        "Allow a longer search, or raise sparsity to drop the doubtful edges."
    )


def _arrows(edges: pd.DataFrame, names: Sequence[Hashable], is_flawed: np.ndarray) -> list[str]:
    position = {name: j for j, name in enumerate(names)}
    return [
        "->" if e.oriented else "??" if is_flawed[position[e.effect], position[e.cause]] else "--"
        for e in edges.itertuples()
    ]


def _legend(arrows: set[str]) -> list[str]:
    notes = (f"{arrow}: {why}." for arrow, why in _OPEN.items() if arrow in arrows)
    return [line for note in notes for line in _wrapped(note)]


def _weight(weight: float, cause: Column, effect: Column) -> tuple[str, str]:
    """Return an edge's weight, and its scale unless that is the columns' own units."""
    if "nominal" in (cause.kind, effect.kind):
        return signed(weight).replace("+", " ", 1), "strength"
    if effect.is_curved:
        return signed(weight), "strength of a curve"
    scale = {"per level": "levels", "per day": "days"}.get(effect.step, "")
    if effect.kind == "binary":
        scale = f"log odds of being {effect.ends[1]}"
    return signed(weight), ", ".join(filter(None, [scale, cause.step]))


def _cause_of_gaps(cause: Column, is_itself: bool, weight: float) -> str:
    name = "it" if is_itself else cause.text
    if cause.kind == "nominal":
        return f"more often for some labels of {name}"
    return f"more often when {name} is {cause.ends[int(weight > 0)]}"


def _count_labels(levels: tuple) -> str:
    """Count the levels of a nominal column, whose last may pool some rare labels."""
    if isinstance(pool := levels[-1], tuple):
        return f"{_count(len(levels) - 1, 'label')} and {len(pool):,} rare ones as one"
    return _count(len(levels), "label")


def _quoted(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else f"'{one_line(value)}'"


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _section(title: str, lines: list[str]) -> str:
    return "\n  ".join([f"{title}:", *lines])
