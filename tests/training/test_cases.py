from dataclasses import replace

import numpy as np
import pytest

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.training.cases import load_cases, origin_folds, shuffled_folds
from tests.support.cases import write_cases


def load(path):
    remarks = []
    return *load_cases(path, FileOptions(tell=remarks.append)), "\n".join(remarks)


def test_every_row_left_out_is_reported(tmp_path):
    path = write_cases(tmp_path / "cases.csv", each=5)
    first = path.read_text().splitlines()[1]
    extra = [first, "east,1,2,3,4,5,gremlins", "east,0,0,0,0,0,T1", "east,1,n/a,3,4,5,D1", "east,5,1,1,1,0,normal"]
    path.write_text(path.read_text() + "\n".join(extra))
    cases, normal, remarks = load(path)

    assert (len(cases), len(normal)) == (30, 1)
    for remark in ("earlier row: row 32", "mixed faults: row 33", "no gas: row 34", "measured: row 35", "'gremlins'"):
        assert remark in remarks


def test_too_few_cases_are_refused(tmp_path):
    with pytest.raises(InputError, match="too few cases: 12"):
        load(write_cases(tmp_path / "cases.csv", each=2))


def test_a_missing_key_gas_is_refused(tmp_path):
    (tmp_path / "cases.csv").write_text("h2,ch4,c2h4,c2h2,label\n1,2,3,4,T1\n")
    with pytest.raises(InputError, match="no case has C2H6"):
        load(tmp_path / "cases.csv")


def test_a_coarse_label_is_shared_among_its_faults(tmp_path):
    cases, _, _ = load(write_cases(tmp_path / "cases.csv", labels={"T1": "T12"}, counts={"T1": 8, "T2": 1, "PD": 0}))
    assert cases.scarce_faults() == {"PD": 0, "T1": 4}


def test_folds_hold_each_case_out_once_and_share_out_every_fault(tmp_path):
    cases, _, _ = load(write_cases(tmp_path / "cases.csv"))
    folds = shuffled_folds(cases, seed=1)
    assert (np.sum(folds, axis=0) == 1).all()
    assert all((cases.allowed[held].sum(axis=0) == 3).all() for held in folds)
    assert not np.array_equal(folds, shuffled_folds(cases, seed=2))


def test_related_sources_are_held_out_together(tmp_path):
    cases, _, _ = load(write_cases(tmp_path / "cases.csv"))
    assert [(set(cases.origins[held]), held.sum()) for held in origin_folds(cases)] == [({"east"}, 30), ({"west"}, 60)]
    assert origin_folds(load(write_cases(tmp_path / "one.csv", sources=["only"]))[0]) == []


def test_an_origin_stays_in_if_the_rest_is_all_one_fault(tmp_path):
    cases, _, _ = load(write_cases(tmp_path / "cases.csv", each=30))
    folds = origin_folds(replace(cases, origins=np.where(cases.faults == 0, "cables", "others")))
    assert [held.sum() for held in folds] == [30]


def test_every_label_of_the_chinese_workbook_is_understood(shared_data):
    cases, normal, remarks = load(shared_data / "files" / "chinese-labels.xlsx")
    assert "not understood" not in remarks
    assert "T3: 109 labelled" in remarks
    assert len(normal) == 37
    assert cases.scarce_faults() == {"PD": 0}
