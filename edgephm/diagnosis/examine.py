"""Everything that one reading's gases show, as integers. The daemon and batches both run `examine`."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis import duval, notes, ratios
from edgephm.diagnosis.answers import CODE, MEANINGS, METHODS, NO_ANSWER
from edgephm.diagnosis.levels import CLEARLY_TYPICAL, NO_STATUS, is_abnormal, level_status
from edgephm.diagnosis.limits import TYPICAL, limit_column
from edgephm.diagnosis.rules import packed
from edgephm.jit import kernel
from edgephm.reading import C2H2, C2H4, C2H6, CH4, CO, CO2, FAULTS, H2, N2, O2

Floats = NDArray[np.float64]
Values = tuple[float, ...]
# Mineral oil, natural ester, the tap changer shares it, sealed; and the year built, or NaN.
Traits = tuple[bool, bool, bool, bool, float]
Opinion = tuple[int, int, int, bool]  # the model's fault, the PNN's, the BPNN's, and whether the mix is unfamiliar
Examination = tuple[int, int, int, tuple[int, ...]]  # status, fault, notes, and an answer for each of METHODS

NO_OPINION: Final[Opinion] = (NO_ANSWER, NO_ANSWER, NO_ANSWER, False)

_TRIANGLE_4: Final = packed(duval.TRIANGLE_4.rules)
_TRIANGLE_5: Final = packed(duval.TRIANGLE_5.rules)
_PENTAGON_1: Final = duval.packed_edges(duval.PENTAGON_1)
_PENTAGON_2: Final = duval.packed_edges(duval.PENTAGON_2)
_PD, _D1, _D2, _T1, _T2, _T3 = (CODE[fault] for fault in FAULTS)
_DT, _S, _C = CODE["DT"], CODE["S"], CODE["C"]
_AGREEMENT: Final = np.array([[fault in meaning.agrees_with for fault in FAULTS] for meaning in MEANINGS.values()])
_VOTERS: Final = METHODS.index("key_gas")  # the key gas is wrong too often for its dissent to matter

# IEC 60599's supplementary ratios.
_LEAK_C2H2_H2: Final = 2.0
_PAPER_CO2_CO: Final = 3.0
_PAPER_CO_PPM: Final = 100.0  # below this, the ratio says more about air in the sample than about paper
_WARM_CO2_CO: Final = 10.0
_WARM_CO2_PPM: Final = 10_000.0
_CONSUMED_O2_N2: Final = 0.3
# When only hydrogen is abnormal, the triangle's gases must come to this much, or it would name their noise.
_TRIANGLE_PPM: Final = 10.0
_MOST_STRAY_H2_PPM: Final = 1000.0  # with more, or with acetylene, "no fault" is too much to suggest
_MINERAL_C2H6_PPM: Final = 15.0  # the least that Table 1 calls typical
# C2H2/C2H4 that heat alone can give, by IEC 60599.
_WARM_C2H2_C2H4: Final = 0.1
HOT_C2H2_C2H4: Final = 0.2
_DISCHARGE_C2H2_SHARE: Final = 0.13  # of the hydrocarbons; with less, a discharge does not account for the rest
_DISCHARGE_C2H6: Final = 0.5  # of its hydrogen or acetylene, whichever is more: a discharge makes far less ethane

_limit_column = kernel()(limit_column)


@kernel()
def examine(
    values: Values, time: float, opinion: Opinion, traits: Traits, levels: Floats, triangle: Floats
) -> Examination:
    mineral, natural_ester, _, sealed, built = traits
    column = _limit_column(values[O2], values[N2], time, sealed, built)
    zone = duval.triangle_zone(triangle, values[CH4], values[C2H4], values[C2H2])
    answers = _answers(values, opinion, zone, mineral)
    key_status = level_status(values, levels, column, H2, C2H2)
    paper_status = level_status(values, levels, column, CO, CO2)
    acetylene = values[C2H2] > levels[column, CLEARLY_TYPICAL, C2H2]

    fault, noted = NO_ANSWER, _standing_notes(values, traits, acetylene, paper_status)
    if is_abnormal(values, levels, column):
        fault, doubts = _name(values, opinion, zone, mineral, acetylene)
        noted |= doubts
    elif natural_ester and (values[H2] > levels[column, TYPICAL, H2] or values[C2H6] > _MINERAL_C2H6_PPM):
        noted |= notes.ESTER_GAS
    elif key_status > 1:
        noted |= notes.MARGINAL
    if fault != NO_ANSWER:
        noted |= _fault_notes(values, fault, answers, acetylene)
    if fault != NO_ANSWER and acetylene and not noted & notes.MIXED:
        noted |= _second_fault(values, fault, mineral)
    return max(key_status, paper_status) if mineral else NO_STATUS, fault, noted, answers


@kernel()
def _answers(values: Values, opinion: Opinion, zone: int, mineral: bool) -> tuple[int, ...]:
    """Run each method that has its gases and applies to the fluid. The order is that of METHODS."""
    h2, ch4, c2h6, c2h4, c2h2, co = values[H2], values[CH4], values[C2H6], values[C2H4], values[C2H2], values[CO]
    triangle1, triangle3 = (zone, NO_ANSWER) if mineral else (NO_ANSWER, zone)
    triangle4 = triangle5 = pentagon1 = pentagon2 = NO_ANSWER
    iec = rogers = doernenburg = dlt722 = key_gas = dlt722_code = NO_ANSWER
    if triangle1 in (_PD, _T1, _T2):
        triangle4 = duval.triangle_zone(_TRIANGLE_4, h2, ch4, c2h6)
    if triangle1 in (_T2, _T3):
        triangle5 = duval.triangle_zone(_TRIANGLE_5, ch4, c2h4, c2h6)
    x, y = duval.compiled_pentagon_point(h2, ch4, c2h6, c2h4, c2h2)
    if mineral and not math.isnan(x):  # all five were measured, and at least one was detected
        pentagon1 = duval.pentagon_zone(_PENTAGON_1, x, y)
        pentagon2 = duval.pentagon_zone(_PENTAGON_2, x, y)
        iec, rogers, dlt722, dlt722_code = ratios.three_ratio_answers(h2, ch4, c2h6, c2h4, c2h2)
        doernenburg = ratios.doernenburg(h2, ch4, c2h6, c2h4, c2h2, co)
        key_gas = ratios.key_gas(h2, ch4, c2h6, c2h4, c2h2, co)
    figures = (triangle1, triangle3, triangle4, triangle5, pentagon1, pentagon2)
    return (opinion[1], opinion[2], *figures, iec, rogers, doernenburg, dlt722, key_gas, dlt722_code)


@kernel()
def _name(values: Values, opinion: Opinion, zone: int, mineral: bool, acetylene: bool) -> tuple[int, int]:
    """Name abnormal gas by the model, or failing that by the triangle. Return the fault and the notes on it."""
    fault, _, _, unfamiliar = opinion
    if fault != NO_ANSWER:
        return fault, notes.UNFAMILIAR if unfamiliar else 0
    if math.isnan(values[CH4] + values[C2H4] + values[C2H2]):
        return NO_ANSWER, notes.ACETYLENE if acetylene else 0
    total = max(values[CH4], 0.0) + max(values[C2H4], 0.0) + max(values[C2H2], 0.0)
    if zone == NO_ANSWER or (not acetylene and total < _TRIANGLE_PPM and values[H2] > total):
        return NO_ANSWER, notes.TOO_LITTLE_GAS
    noted = notes.TRIANGLE_ONLY if mineral else 0
    return (_D2, noted | notes.MIXED) if zone == _DT else (zone, noted)


@kernel()
def _standing_notes(values: Values, traits: Traits, acetylene: bool, paper_status: int) -> int:
    """Notes that hold whether or not there is a fault."""
    mineral, _, shared_oil, sealed, _ = traits
    noted = 0 if mineral else notes.OTHER_FLUID
    if math.isnan(values[CH4] + values[C2H4] + values[C2H2]):
        noted |= notes.TOO_FEW_GASES
    if shared_oil and values[C2H2] >= duval.DETECTABLE_PPM:
        noted |= notes.SHARED_OIL
    elif acetylene and ratios.ratio(values[C2H2], values[H2]) > _LEAK_C2H2_H2:
        noted |= notes.TAP_CHANGER_LEAK
    if mineral and values[CO2] > _WARM_CO2_PPM and ratios.ratio(values[CO2], values[CO]) > _WARM_CO2_CO:
        noted |= notes.WARM_PAPER
    elif paper_status > 1:
        noted |= notes.CARBON_OXIDES
    if not sealed and values[N2] > 0 and abs(values[O2]) < _CONSUMED_O2_N2 * values[N2]:
        noted |= notes.OXYGEN_CONSUMED
    return noted


@kernel()
def _fault_notes(values: Values, fault: int, answers: tuple[int, ...], acetylene: bool) -> int:
    noted, may_be_stray = 0, not acetylene and values[H2] < _MOST_STRAY_H2_PPM
    for method in range(_VOTERS):
        answer = answers[method]
        if answer != NO_ANSWER and not _AGREEMENT[answer, fault]:
            noted |= 1 << (notes.FIRST_DISSENT_BIT + method)
        elif answer == _S and may_be_stray:
            noted |= notes.STRAY_GASSING
        elif answer == _C:
            noted |= notes.CARBONISED_PAPER
    if values[CO] > _PAPER_CO_PPM and 0 < values[CO2] < _PAPER_CO2_CO * values[CO]:
        noted |= notes.PAPER_IN_FAULT
    return noted


@kernel()
def _second_fault(values: Values, fault: int, mineral: bool) -> int:
    """Note abnormal acetylene that the fault would not make, or thermal gas that a discharge would not."""
    ch4, c2h6, c2h4, c2h2 = max(values[CH4], 0.0), max(values[C2H6], 0.0), max(values[C2H4], 0.0), values[C2H2]
    minor = c2h2 < _DISCHARGE_C2H2_SHARE * (ch4 + c2h6 + c2h4 + c2h2)
    if fault in (_D1, _D2):
        heated = ch4 > values[H2] and minor
        warmed = mineral and c2h6 > max(_DISCHARGE_C2H6 * max(values[H2], c2h2), _MINERAL_C2H6_PPM)
        return notes.TWO_FAULTS if heated or warmed else 0
    if c2h2 <= (HOT_C2H2_C2H4 if fault == _T3 else _WARM_C2H2_C2H4) * c2h4:
        return 0
    if fault == _PD:
        return notes.ACETYLENE
    return notes.TWO_FAULTS if minor else notes.TWO_FAULTS | notes.ACETYLENE


@kernel()
def examine_rows(
    rows: Floats,
    times: Floats,
    opinions: NDArray[np.int64],
    traits: Traits,
    levels: Floats,
    triangle: Floats,
    results: NDArray[np.int64],
    answers: NDArray[np.int8],
) -> None:
    """Fill in `results` (status, fault, notes) and `answers` (one for each of METHODS), a column for each row."""
    for index in range(len(rows)):
        row, said = rows[index], opinions[index]
        values = (row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8])
        opinion = (said[0], said[1], said[2], said[3] != 0)
        status, fault, noted, found = examine(values, times[index], opinion, traits, levels, triangle)
        results[0, index], results[1, index], results[2, index] = status, fault, noted
        for method in range(len(found)):
            answers[method, index] = found[method]
