"""What edgephm overrides or calls that a library does not document. An override that lost its original is silent.

Numba's internals are tried in test_jit.py and diagnosis/test_model.py, and paho's in broker/test_client.py.
"""

import inspect
import pkgutil
import tomllib
from pathlib import Path

import pytest

# The distribution, then each method with its parameters after `self`.
INTERNALS = {
    "amqtt": {"amqtt.broker:Broker._publish_retained_messages_for_subscription": "subscription session"},
    "cheroot": {
        "cheroot.server:HeaderReader._allow_header": "key_name",
        "cheroot.server:HTTPRequest.header_reader.__call__": "rfile hdict",
        "cheroot.server:HTTPConnection.RequestHandlerClass.parse_request": "",
        "cheroot.server:HTTPConnection.communicate": "",
        "cheroot.server:HTTPServer.ConnectionClass.close": "",
        "cheroot.server:HTTPServer.process_conn": "conn",
        "cheroot.server:HTTPServer.put_conn": "conn",
        "cheroot.server:HTTPServer.error_log": "msg level traceback",
        "cheroot.ssl.builtin:BuiltinSSLAdapter.wrap": "sock",
    },
    "open61850": {
        "open61850.mms:MmsClient._start": "",
        "open61850.mms.transport:IsoConnection.__init__": "sock tpdu_size",
        "open61850.server.reporting:ReportEngine._on_change": "changed",
        "open61850.server.reporting:ReportEngine._domain_of": "leaf",
    },
    "pymodbus": {
        "pymodbus.client:ModbusBaseSyncClient.send": "request addr",
        "pymodbus.client:ModbusBaseSyncClient.recv": "size",
    },
    "typer": {
        "typer.core:TyperCommand.format_options": "ctx formatter",
        "typer.core:TyperGroup.format_commands": "ctx formatter",
    },
}


@pytest.mark.parametrize("library", INTERNALS)
def test_the_library_still_has_the_methods(library):
    for name, expected in INTERNALS[library].items():
        parameters = inspect.signature(pkgutil.resolve_name(name)).parameters
        assert [parameter for parameter in parameters if parameter != "self"] == expected.split(), name


@pytest.mark.parametrize("library", [*INTERNALS, "numba", "paho-mqtt", "hat-drivers", "py1815"])
def test_its_version_has_an_upper_bound(library):
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
    extras = (line for extra in project["optional-dependencies"].values() for line in extra)
    (versions,) = (line.partition(";")[0] for line in (*project["dependencies"], *extras) if line.startswith(library))
    assert "<" in versions or "==" in versions
