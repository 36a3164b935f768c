"""A graph as text: names and weights as labels, DOT and DAGitty.

The graphs are those of ``to_networkx``.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx as nx

# Blue and vermilion from Okabe and Ito's palette, which colour-blind readers can tell apart.
POSITIVE, NEGATIVE = "#0072B2", "#D55E00"

# DAGitty refuses its two keywords even in quotes, and fails on the members of JavaScript's Object.
_DAGITTY_RESERVED = re.compile(
    r"graph|node|constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf"
    r"|propertyIsEnumerable|__(proto|(define|lookup)[GS]etter)__"
)


def one_line(name: Hashable) -> str:
    """Return a name as text, with line breaks and other control characters spelled out."""
    return "".join(
        repr(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char
        for char in str(name)
    )


def in_lines(name: Hashable) -> str:
    """Return a name as text that keeps its line breaks."""
    return "\n".join(map(one_line, str(name).split("\n")))


def distinct_texts(
    names: Iterable[Hashable], as_text: Callable[[Hashable], str] = one_line
) -> dict[Hashable, str]:
    """Give each name a text of its own, numbering those that would read alike.

    >>> distinct_texts([1, "1", "a"])
    {1: '1 (2)', '1': '1', 'a': 'a'}
    """
    texts = {name: as_text(name) for name in names}
    taken = {text for name, text in texts.items() if name == text}
    for name, text in texts.items():
        if name != text:
            number = 1
            while texts[name] in taken:
                number += 1
                texts[name] = f"{text} ({number})"
            taken.add(texts[name])
    return texts


def signed(weight: float) -> str:
    """Round a weight for reading, with its sign and never to zero.

    >>> [signed(weight) for weight in (0.5, -0.0123, 48.26, 1234.5, 2e-7)]
    ['+0.50', '-0.012', '+48.3', '+1234', '+2.0e-07']
    """
    if 100 <= abs(weight) < 1e5:
        return f"{weight:+.0f}"
    return f"{weight:+#.{3 if 1 <= abs(float(f'{weight:.2g}')) < 100 else 2}g}".removesuffix(".")


def percent(share: float) -> str:
    """Round a share for reading, so that only none is 0% and only all is 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def colour(weight: float) -> str:
    """Return the colour of an edge."""
    return NEGATIVE if weight < 0 else POSITIVE


def to_dot(graph: nx.DiGraph) -> str:
    """Write a graph in Graphviz's language."""
    texts = distinct_texts(graph, in_lines)
    ids = {node: _dot_string(text) for node, text in texts.items()}
    statements = ["node [shape=box, style=rounded]"]
    for node, data in graph.nodes(data=True):
        attributes = []
        # Graphviz decodes entities in a label, and renames an ID that starts with %.
        if "&" in texts[node] or texts[node].startswith("%"):
            attributes.append(f"label={ids[node].replace('&', '&amp;')}")
        if "indicator_of" in data:
            attributes.append('style="rounded,dashed"')
        statements.append(ids[node] + _bracketed(attributes))
    for cause, effect, data in graph.edges(data=True):
        attributes = [f'label="{signed(data["weight"])}"', f'color="{colour(data["weight"])}"']
        if not data["oriented"]:
            attributes += ["dir=none", "style=dashed"]
        statements.append(f"{ids[cause]} -> {ids[effect]}{_bracketed(attributes)}")
    return _block("digraph", statements)


def to_dagitty(graph: nx.DiGraph) -> str:
    """Write a graph in DAGitty's language: a ``dag``, or a ``pdag`` if an edge is not oriented."""
    texts = distinct_texts(graph, _dagitty_name)
    ids = {node: '"' + text.replace('"', '\\"') + '"' for node, text in texts.items()}
    edges = list(graph.edges(data="oriented"))
    links = [f"{ids[a]} {'->' if oriented else '--'} {ids[b]}" for a, b, oriented in edges]
    kind = "dag" if all(oriented for *_, oriented in edges) else "pdag"
    return _block(kind, [*ids.values(), *links])


def _dot_string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _dagitty_name(name: Hashable) -> str:
    """Mend the names that DAGitty cannot take. It has no escape for a final backslash."""
    text = one_line(name)
    refused = not text or text.endswith("\\") or _DAGITTY_RESERVED.fullmatch(text)
    return f"{text}_" if refused else text


def _bracketed(attributes: list[str]) -> str:
    return f" [{', '.join(attributes)}]" if attributes else ""


def _block(kind: str, statements: list[str]) -> str:
    return "\n    ".join([f"{kind} {{", *statements]) + "\n}"
