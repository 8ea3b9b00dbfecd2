import re
import subprocess
from datetime import timedelta
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from edgephm.outputs.metrics import render
from edgephm.records.assessment import Capability, Cooling, Moisture, PaperLife, Thermal
from edgephm.records.diagnosis import NextLimit, Prognosis, Rate, Rates
from tests.outputs.records import DATE, alarm, delivery, diagnosis, gateway, summary, transformer

RULES = Path(__file__).parents[2] / "deploy" / "prometheus"
PROGNOSIS = Prognosis(
    baseline={"h2": 20},
    rates={"h2": Rates(None, Rate(4.5, 1), None)},
    energy_intensity=None,
    next_limit=NextLimit("h2", 700, 2, 10),
)
STATUS = gateway(
    transformer("T1", alarm(fault="D2"), alarm("paper", state="shelved"), latest=diagnosis(prognosis=PROGNOSIS)),
    transformer("Trafo_ñ", alarm("link", active=False, state="returned"), latest=None, age=None),
    delivery=delivery(event="it hangs up"),
)


def samples(name, **labels):
    families = text_string_to_metric_families(render(STATUS).decode())
    found = [sample for family in families for sample in family.samples if sample.name == f"edgephm_{name}"]
    return [sample.value for sample in found if labels.items() <= sample.labels.items()]


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_promtool_accepts_the_metrics():
    promtool("check", "metrics", text=render(STATUS))


def test_a_label_stays_text():
    odd = 'a"b\\n\nc}'
    info, *_ = text_string_to_metric_families(render(gateway(model=odd)).decode())
    assert info.samples[0].labels["model"] == odd


def test_promtool_accepts_the_rules_and_they_fire_as_their_tests_say():
    promtool("check", "rules", RULES / "edgephm.rules.yml")
    promtool("test", "rules", RULES / "edgephm.rules.test.yml")


def test_the_rules_use_only_metrics_that_exist():
    used = set(re.findall(r"edgephm_(\w+)", (RULES / "edgephm.rules.yml").read_text()))
    assert used
    assert [name for name in used if not samples(name)] == []


def test_alarms_have_a_sample_whether_or_not_they_stand():
    kinds = ("gassing", "paper", "level")
    assert [samples("alarm_severity", transformer="T1", alarm=kind) for kind in kinds] == [[3], [3], [0]]
    assert [samples("alarm_suppressed", transformer="T1", alarm=kind) for kind in kinds] == [[0], [1], [0]]
    assert samples("alarm_severity", transformer="Trafo_ñ", alarm="link") == [0]
    assert samples("alarm_unacknowledged", transformer="Trafo_ñ", alarm="link") == [1]
    assert samples("fault", fault="D2") == [1]


def test_what_is_unknown_has_no_sample():
    assert [samples("gas_ppm", gas=gas) for gas in ("h2", "c2h6", "c2h4", "co")] == [[310.5], [0], [], []]
    assert samples("reading_age_seconds") == [300]
    assert samples("has_reading") == [1, 0]
    assert samples("gas_rate_ppm_per_day") == [4.5]
    assert samples("next_limit_seconds", bound="earliest") == [2 * 86400]


def test_delivery_that_is_held_up_shows():
    assert [samples(name) for name in ("delivering", "events_waiting", "topics_set_aside")] == [[0], [1], [1]]


def test_heat_and_water_have_samples_while_they_are_recent():
    def rendered(time):
        thermal = Thermal(
            time=time,
            hot_spot=104.2,
            ageing_rate=2.0,
            life=PaperLife(since=time, time=time, used_hours=2, covered_hours=1, gap_hours=0),
            can_carry=Capability(half_hour=1.5, two_hours=1.3, day=1.1, ambient=None),
            cooling=Cooling(time=time, excess=0.5, predicted_rise=30, learned_days=20),
        )
        return render(gateway(transformer(summary=summary(thermal=thermal, moisture=Moisture(time=time, rs=12.0)))))

    promtool("check", "metrics", text=rendered(DATE))
    assert b'edgephm_hot_spot_celsius{transformer="T1"} 104.2' in rendered(DATE)
    assert b'edgephm_oil_saturation_percent{transformer="T1"} 12.0' in rendered(DATE)
    assert b"hot_spot" not in rendered(DATE - timedelta(days=2))
