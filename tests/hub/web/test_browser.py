"""The week's work in Chromium, against a hub, a broker and a gateway in processes of their own."""

import json
import time

from edgephm.times import iso
from tests.hub.web.visiting import PASSWORD, add_user
from tests.outputs.web.conftest import browser, reader  # noqa: F401
from tests.outputs.web.reader import PHONE
from tests.support.ports import free_port
from tests.support.waiting import wait_for


def test_sign_in_upload_find_the_worst_and_acknowledge_at_a_gateway(
    postgres_hub,
    start_hub,
    broker,
    start_daemon,
    shared_data,
    reader,  # noqa: F811
):
    def follow(selector):
        """Click, and wait for the next page."""
        reader.run("window.isOld = true")
        reader.run("document.querySelector(arguments[0]).scrollIntoView({ block: 'center' })", selector)
        reader.find(selector).click()
        wait_for(lambda: reader.run("return !window.isOld && document.readyState === 'complete'"), selector)
        reader.settle()

    own_page, samples = f"127.0.0.1:{free_port()}", shared_data.glob("**/lab-fleet.csv")
    gateway = start_daemon(
        f'{broker.toml()}commands = true\n[web]\nlisten = "{own_page}"\n[transformers.T1.mqtt]\ntopic = "dga/T1"\n'
    )
    add_user("ana", "operator")
    url = start_hub(postgres_hub, broker.toml()).url

    reader.visit(f"{url}/upload")
    reader.find("[name=username]").send_keys("ana")
    reader.find("[name=password]").send_keys(PASSWORD)
    follow(".main")
    reader.find("[name=file]").send_keys(str(next(samples)))
    follow(".main")
    assert "New transformers 628" in reader.text(".totals")
    reader.find("[name^=match]").send_keys("hub/Other")
    assert reader.texts(".heading button") == ["Preview again"]
    reader.visit(reader.browser.current_url)
    follow("#import")
    assert "of 628 transformers" in reader.text("[role=status]")
    worst = reader.texts(".fleet tbody tr")[0]
    assert "Critical" in worst
    assert "C2H2" in worst
    follow(".fleet tbody a")
    assert "C2H2 up" in reader.text(".grounds")
    assert "Keep people away" in reader.text(".advice")
    assert reader.count(".trends svg")

    monitor, sound = broker.client(), {"h2": 12, "ch4": 8, "c2h6": 4, "c2h4": 5, "c2h2": 0, "co": 300, "co2": 2500}
    for hours_ago in range(30, 0, -1):
        gases = {"h2": 12 + hours_ago % 3} if hours_ago > 3 else {"h2": 320 - hours_ago, "c2h4": 140, "c2h2": 180}
        monitor.publish("dga/T1", json.dumps({"time": iso(time.time() - 3600 * hours_ago)} | sound | gases))
    wait_for(lambda: gateway.transformer()["summary"]["values"].get("h2", {}).get("value") == 319)
    calling = [each["event_id"] for each in gateway.transformer()["summary"]["alarms"]]

    def is_shown():
        reader.visit(f"{url}/transformers/north/T1", width=PHONE)
        return all(reader.count(f'[name=seen][value*="{event}"]') for event in calling)

    wait_for(is_shown, "the gateway's alarm at the hub")
    assert reader.run("return document.documentElement.scrollWidth") <= PHONE
    reader.find("[name=note]").send_keys("Crew on its way")
    assert reader.refresh()
    reader.run("addEventListener('submit', (event) => setTimeout(() => event.target.requestSubmit()), { once: true })")
    follow(".acknowledge button")  # and at once again
    wait_for(lambda: reader.refresh() and "Done: acknowledgement" in reader.text(".order"), "the gateway's answer")

    reader.visit(f"http://{own_page}/?transformer=T1")
    assert "Critical acknowledged" in reader.text(".lead")
    assert reader.text(".action-taken").count("“Crew on its way” ana") == 1
    reader.visit(f"{url}/transformers/north/T1")
    assert reader.count(".order") == len(calling)
