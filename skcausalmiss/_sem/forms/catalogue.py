"""Which forms each node of a table may take."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from skcausalmiss._data.data import Data
from skcausalmiss._nodes.family import Column, NodeFamily
from skcausalmiss._nodes.positive import Logarithm, Multiplicative
from skcausalmiss._sem.forms.form import Form
from skcausalmiss._sem.forms.linear import LinearForm
from skcausalmiss._sem.forms.table import TableForm
from skcausalmiss._sem.layout import INDICATOR, Layout, columns_of


def families_of(layout: Layout, data: Data) -> list[NodeFamily]:
    """Return the columns' families, one for each kind and number of levels."""

    def key(column: Column) -> tuple[str, int]:
        return column.variable.kind, len(column.variable.levels)

    batches = ([*alike] for _, alike in groupby(sorted(columns_of(data), key=key), key))
    return [layout.families[batch[0].node].of(batch) for batch in batches]


def on_log_scale(layout: Layout, data: Data) -> list[NodeFamily]:
    """Return the family of the columns that have a logarithm, if there are any."""
    logged = {
        j: (place.start, f) for j, (place, f) in layout.derived.items() if isinstance(f, Logarithm)
    }
    if not logged:
        return []
    terms, logarithms = zip(*logged.values(), strict=True)
    columns = [column for column in columns_of(data) if column.node in logged]
    return [Multiplicative.above(columns, [*logarithms], np.array(terms))]


def linear_forms(layout: Layout, data: Data) -> list[Form]:
    """Return the forms without curves. Of two that fit a node equally, the first is taken."""
    families = families_of(layout, data)
    forms: list[Form] = [LinearForm("linear", layout, family, layout.plain) for family in families]
    for family in on_log_scale(layout, data):
        forms.append(LinearForm("exponential", layout, family, layout.plain))
        forms.append(LinearForm("power law", layout, family, layout.logged))
    labels = layout.where("is_label")[layout.owners] & (
        np.arange(len(layout.owners)) < layout.n_columns
    )
    if labels.sum() > 2:
        forms += [TableForm("table", layout, f, labels) for f in families if f.is_label]
    return forms


def by_counting(forms: list[Form]) -> list[Form]:
    """Return the forms of a quicker search, in which labels that follow labels are only counted."""
    return [replace(form, is_sole=True) if isinstance(form, TableForm) else form for form in forms]


def mechanism_form(layout: Layout, data: Data) -> Form:
    """Return the form of the indicators' equations, in a table that has gaps."""
    nodes = range(layout.n_columns, layout.n_nodes)
    family = layout.families[-1].of([Column(node, INDICATOR, data.values[:0, 0]) for node in nodes])
    return LinearForm("mechanism", layout, family, layout.plain)
