"""The README's command."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SCRIPT = Path(__file__).parents[1] / "examples" / "find_graph.py"
main = runpy.run_path(str(SCRIPT))["main"]


@pytest.fixture(scope="module")
def table():
    dose, noise, coin = np.random.default_rng(0).uniform(size=(3, 300))
    level = np.where(np.arange(300) % 10, 2 * dose + noise, np.nan)
    pain = np.where(coin < 0.5, "None", "Some")
    return pd.DataFrame({"dose": dose, "level": level, "pain": pain}).round(3)


@pytest.fixture
def run(tmp_path, capsys):
    def run(content, *options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        main([str(path), *options])
        return capsys.readouterr()

    return run


def test_the_command_finds_the_simulated_truth():
    result = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, check=True)
    assert "truth: 0 in the graph, 0 in the causes of the gaps" in result.stdout
    assert "MNAR" in result.stdout


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ({}, []),
        ({"sep": ";", "decimal": ","}, ["--sep", ";", "--decimal", ","]),
        ({"sep": "\t"}, ["--sep", r"\t"]),
        ({"na_rep": "NA", "lineterminator": "\r\n"}, []),
        ({"na_rep": "-999"}, ["--missing-values", "-999"]),
    ],
)
def test_a_file_gives_its_edge_and_its_gaps(run, table, written, options):
    output = run(table.to_csv(index=False, **written).encode("utf-8-sig"), *options).out
    assert "300 rows and 3 columns" in output
    assert "30 gaps" in output
    assert "dose  ->  level  +2.0" in output


def test_a_saved_index_is_set_aside_with_a_warning(run, table):
    assert run(table.to_csv()).err.startswith("Warning: Set aside column 'Unnamed: 0'")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace(",", ";"), "Set --sep"),
        (lambda text: "Trial 7\n" + text, "lines above"),
        (lambda text: "Trial 7,,\n" + text, "lines above"),
        (lambda text: text.partition("\n")[2], "Add a line of column names"),
        (lambda text: text.replace("dose,", "", 1), "do not split"),
        (lambda text: text.replace("level", "dose"), "'dose' seems to occur twice"),
        (lambda text: text.replace(",,", ",?,"), "stray text in column 'level'"),
        (lambda text: text.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_misread_stops_with_its_cause(run, table, spoil, cause):
    with pytest.raises(SystemExit, match=cause):
        run(spoil(table[1:].to_csv(index=False)))
