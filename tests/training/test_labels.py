import pytest

from edgephm.reading import FAULT_WORDS
from edgephm.training.labels import parse_label

WORDINGS = {
    "PD": ["pd", " PD ", "DP", "Partial discharges", "corona", "Descargas parciales", "descarga parcial", "局部放电"],
    "D1": ["d1", "Low energy discharge", "low_energy_discharge", "Sparking", "Spark discharge", "Low-energy arcing",
           "Descarga de baja energía", "descarga de baixa energia", "低能放电", "火花放电"],
    "D2": ["D2 - arcing", "Discharges of high energy", "Arc discharge", "Arco eléctrico", "descarga de alta energia",
           "高能放电", "电弧放电"],
    "T1": ["T1 (<300 °C)", "Low-temperature overheating", "Thermal fault, t < 300°C", "overheating 150-300 °C",
           "Falla térmica de baja temperatura", "falha térmica abaixo de 300 °C", "低温过热", "低于150℃过热"],
    "T2": ["Thermal 300°C < T < 700°C", "Middle-temperature overheating", "medium thermal fault", "中温过热",
           "Sobreaquecimento de média temperatura"],
    "T3": ["Ｔ３", "thermal > 700", "High temperature overheating", "Sobrecalentamiento de alta temperatura",
           "falla térmica mayor a 700 °C", "高温过热", "高溫过热", "髙温过热", "高溫過熱"],
    "T1 T2": ["T12", "T1/T2", "Low/Middle-temperature overheating", "thermal <700C", "中低温过热", "屮低溫过热"],
    "D1 D2": ["D", "D1 or D2", "Discharge", "descarga", "Falha elétrica", "放电"],
    "T1 T2 T3": ["T", "Thermal", "Overheating", "falha térmica", "过热"],
    "": ["N", "Normal", "No fault", "NF", "sin falla", "Sem falha", "正常"],
}  # fmt: skip


@pytest.mark.parametrize(("faults", "texts"), WORDINGS.items())
def test_codes_and_words(faults, texts):
    assert {text: parse_label(text) for text in texts} == dict.fromkeys(texts, tuple(faults.split()))


def test_our_own_words_are_read_back():
    assert [parse_label(words) for words in FAULT_WORDS.values()] == [(fault,) for fault in FAULT_WORDS]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "3",
        "300",
        "high",
        "DT",
        "D2+T3",
        "abnormal",
        "not normal",
        "no arcing",
        "不正常",
        "arcing and overheating",
        "放电兼过热",
        "T4",
    ],
)
def test_nothing_is_guessed(text):
    assert parse_label(text) is None
