"""Print the causal graph of a table with gaps, and why its values are missing."""

import argparse
import sys
import warnings

import pandas as pd

from skcausalmiss import MLiNGAM
from skcausalmiss.datasets import ampute, make_linear
from skcausalmiss.metrics import shd

# Fewer than pandas takes by default, to which the answer "None" would be a gap.
GAPS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"]


def read(path: str, sep: str, decimal: str) -> pd.DataFrame:
    """Read a CSV file whose first line names the columns, and refuse one that is misread."""
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            table = pd.read_csv(
                path,
                sep=sep,
                decimal=decimal,
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=GAPS,
                low_memory=False,
            )
    except UnicodeDecodeError as error:
        raise ValueError("The file is not UTF-8 text. Save it as CSV in UTF-8.") from error
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(
            f"The lines do not split at {sep!r} as the first one does. Set --sep, or remove any "
            f"lines above the column names. ({str(error).strip()})"
        ) from error
    table.columns = table.columns.str.strip()
    unnamed = table.columns.str.fullmatch(r"Unnamed: \d+")
    table = table.loc[:, ~unnamed | table.notna().any()]
    check_header(table.columns, sep)
    return table


def check_header(names: pd.Index, sep: str) -> None:
    """Refuse a first line that is a title, a row of data, or split by another separator."""
    if len(names) < 2:
        raise ValueError(
            f"The first line is not two or more names split by {sep!r}: {list(names)}. Set --sep, "
            "or remove any lines above the column names."
        )
    # pandas writes its index under an empty name, and an array's columns as 0, 1, 2, ...
    names = names[1:] if names[0] == "Unnamed: 0" else names
    if names.str.fullmatch(r"Unnamed: \d+").any():
        raise ValueError(
            "The first line leaves a column without a name. Name every column, and remove any "
            "lines above the names."
        )
    is_counting = list(names) == [str(j) for j in range(len(names))]
    if names.str.fullmatch(r"[-+]?[\d.,]+").mean() >= 0.5 and not is_counting:
        raise ValueError("The first line holds numbers. Add a line of column names above it.")
    copies = [name for name in names if f"{name}.1" in names]  # how pandas renames a second one
    if copies:
        raise ValueError(f"The column name {copies[0]!r} seems to occur twice. Rename one.")


def demonstrate() -> None:
    """Fit a simulated table whose gaps are not at random, and compare with the truth."""
    X, graph = make_linear(2000, 6, edge_probability=0.6, random_state=0)
    complete = pd.DataFrame(X, columns=list("abcdef"))
    table, missingness = ampute(complete, "MNAR", columns=3, random_state=0)
    model = MLiNGAM(random_state=0).fit(table)
    wrong_causes = ((missingness != 0) != (model.missingness_graph_ != 0)).sum()
    print(model.summary())
    print(
        f"\nErrors against the simulated truth: {shd(graph, model.adjacency_matrix_)} in the "
        f"graph, {wrong_causes} in the causes of the gaps."
    )


def main(arguments: list[str] | None = None) -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", help="a CSV file (default: a simulated table)")
    parser.add_argument("--sep", default=",", help=r"the separator, such as ';' or '\t'")
    parser.add_argument("--decimal", default=".", help="the decimal mark")
    parser.add_argument(
        "--missing-values", nargs="+", default=[], metavar="CODE", help="more codes for a gap"
    )
    options = parser.parse_args(arguments)
    if options.table is None:
        demonstrate()
        return
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
        try:
            table = read(options.table, options.sep.replace(r"\t", "\t"), options.decimal)
            model = MLiNGAM(missing_values=options.missing_values, random_state=0).fit(table)
        except (OSError, ValueError) as error:
            sys.exit(f"{options.table}: {error}\nFor the options, see --help.")
    print(model.summary())


if __name__ == "__main__":
    main()
