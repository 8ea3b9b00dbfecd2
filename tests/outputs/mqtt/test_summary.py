import msgspec

from edgephm.outputs.mqtt.sender import abridged
from edgephm.records.summary import Summary
from edgephm.times import DAY, MINUTE
from tests.outputs import records
from tests.support.gassing import HEALTHY
from tests.support.gateway import reading_of
from tests.support.publishing import PublishingGateway


def test_values_follow_and_time_makes_it_unknown(start_broker, tmp_path):
    broker = start_broker()
    seen, gateway = broker.client("edgephm/#"), PublishingGateway(tmp_path, broker, transformers=1)

    def published():
        return (seen.records("T1/summary") or [{}])[-1]

    gateway.hourly([HEALTHY] * 5)
    gateway.true_time += 1
    gateway.core.take(reading_of("T1", gateway.true_time, HEALTHY | {"oil_temp": 61}), "own")
    gateway.core.commit()
    gateway.wait(MINUTE)
    gateway.until(lambda: published().get("values", {}).get("oil_temp", {}).get("value") == 61)
    assert published()["state"] == "normal"
    gateway.wait(DAY)
    gateway.until(lambda: published()["reason"] == "Its readings are overdue")
    gateway.close()


def test_an_acl_from_before_summaries_calls_nobody(start_broker, tmp_path):
    (tmp_path / "acl").write_text("topic deny edgephm/+/+/summary\ntopic readwrite #\n")
    gateway = PublishingGateway(tmp_path, start_broker(f"acl_file {tmp_path / 'acl'}"))
    assert gateway.until_system_says("T1/summary").severity == "advisory"
    gateway.until_all_is_sent()
    assert gateway.calls() == []
    gateway.close()


def test_it_keeps_its_state_in_the_smallest_packet():
    whole = records.summary("T1", records.alarm(fault="D2"), description="No. 1")
    short, shortest = (
        msgspec.json.decode(abridged(msgspec.json.encode(whole), room), type=Summary) for room in (1000, 330)
    )
    assert (short.alarms, short.description) == (whole.alarms, "No. 1")
    assert (shortest.state, shortest.fault, shortest.reason) == ("critical", "D2", "C2H2 up")
