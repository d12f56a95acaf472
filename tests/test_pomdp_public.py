"""The public .pomdp and .mdp files, against figures from pomdp-solve's own parser."""

import csv

import numpy as np
import pytest
from models import assert_same_source

import upslope as up


@pytest.fixture(scope="module")
def files(shared):
    """Each file's model and reference figures."""
    with (shared / "pomdp/reference.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) == 27
    return [(up.load_problem(shared / "pomdp" / row["file"]), row) for row in rows]


def close(model, row, column):
    """The reference does not renormalise, and an error e in its rows can move a value by e / (1 − discount)."""
    error = float(row["max_row_sum_error"]) + float(row["start_sum_error"])
    return pytest.approx(float(row[column]), rel=1e-9 + 2 * error / (1 - (model.discount or 0)), abs=2e-7)


def test_tables_match(files):
    for model, row in files:
        source = model.source
        counts = source.transitions.nnz, getattr(source.sightings, "nnz", 0), np.count_nonzero(source.start)
        assert counts == (int(row["nnz_T"]), int(row["nnz_O"]), int(row["nnz_start"])), model.name
        assert (-1 if source.costs else 1) * source.rewards.sum() == close(model, row, "sum_R_sa"), model.name
        for matrix in (source.transitions, source.sightings, source.start[None]):
            assert matrix is None or np.abs(matrix.sum(axis=1) - 1).max() < 2e-12, model.name


def test_values_match(files):
    for model, row in files:
        best, uniform = up.solve(model), up.evaluate(model, "uniform", exact=True)
        assert best.status.trustworthy and uniform.status.trustworthy, model.name
        if row["fully_observed_value"]:
            assert best.reward == close(model, row, "fully_observed_value"), model.name
            assert uniform.reward == close(model, row, "uniform_policy_value"), model.name
        else:
            assert best.objective == "average", model.name


def test_round_trips_change_nothing(files, tmp_path):
    for model, _ in files:
        up.write_pomdp(model, tmp_path / model.name)
        assert_same_source(up.load_problem(tmp_path / model.name), model)
