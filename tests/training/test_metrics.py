import numpy as np
import pytest

from edgephm.training.metrics import Predictions

PD, D1, D2, T1, T2, T3 = np.eye(6)


def answers(*pairs):
    outputs, labels = zip(*pairs, strict=True)
    return Predictions(np.array(outputs), np.array(labels, bool))


def test_no_answer_and_a_mixed_answer_are_wrong_but_a_family_is_a_family():
    scored = answers((D1, D1), (D2, D1), (0 * PD, PD), (D1 + D2 + T3, T3), (T1 + T2 + T3, T3))
    assert (scored.accuracy(), scored.family_accuracy()) == (20, 60)
    assert scored.accuracy_by_fault() == {"PD": 0, "D1": 50, "D2": None, "T1": None, "T2": None, "T3": 0}


def test_a_coarse_label_accepts_any_of_its_faults():
    scored = answers((T1, T1 + T2), (T2, T1 + T2), (T3, T1 + T2), (PD, D1))
    assert (scored.accuracy(), scored.exact().accuracy()) == (50, 0)


def test_calibration_and_coverage():
    unsure, sure = 0.75 * D1 + 0.2 * D2 + 0.05 * PD, 0.95 * T3 + 0.05 * T2
    scored = answers(*[(unsure, D1)] * 3, (unsure, D2), *[(sure, T3)] * 3, (sure, T2))
    assert scored.calibration_error() == pytest.approx((0 + 0.2) / 2)
    assert scored.candidates().sum(axis=1).tolist() == [2] * 4 + [1] * 4
    assert scored.coverage() == 87.5
