"""The SCL file: what the station engineer imports, and what the IEC 61850 server builds its model from."""

import ipaddress
import zlib
from collections import defaultdict
from typing import Final
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from edgephm import __version__
from edgephm.config.network import split_address
from edgephm.config.scada import Iec61850ServerSettings, ScadaSettings
from edgephm.outputs.scada.addresses import COMMON_CLASSES, data_object, logical_device
from edgephm.outputs.scada.points import GATEWAY_BLOCK, Point, block_owners, points_of
from edgephm.outputs.text import printable

ALARMS, VALUES = "Alarms", "Values"  # a data set each, so that readings never push alarms out of a buffer
_CLIENTS = 2  # of each report, for a pair of station gateways

_QUALITY_AND_TIME = '<DA name="q" fc="{0}" bType="Quality" qchg="true"/><DA name="t" fc="{0}" bType="Timestamp"/>'
_STATUS = _QUALITY_AND_TIME.format("ST")
_ON = '<DA name="stVal" fc="ST" bType="Enum" type="Behaviour" dchg="true"><Val>on</Val></DA>'
_VENDOR = '<DA name="vendor" fc="DC" bType="VisString255"><Val>edgephm</Val></DA>'
_COMMON_TYPES: Final = f"""<types>
<DOType id="MV" cdc="MV"><DA name="mag" fc="MX" bType="Struct" type="Analogue" dchg="true" dupd="true"/>
{_QUALITY_AND_TIME.format("MX")}</DOType>
<DOType id="INS" cdc="INS"><DA name="stVal" fc="ST" bType="INT32" dchg="true" dupd="true"/>{_STATUS}</DOType>
<DOType id="SPS" cdc="SPS"><DA name="stVal" fc="ST" bType="BOOLEAN" dchg="true"/>{_STATUS}</DOType>
<DOType id="Beh" cdc="ENS">{_ON}{_STATUS}</DOType>
<DOType id="Mod" cdc="ENC">{_ON}{_STATUS}
<DA name="ctlModel" fc="CF" bType="Enum" type="CtlModel"><Val>status-only</Val></DA></DOType>
<DOType id="Health" cdc="ENS"><DA name="stVal" fc="ST" bType="Enum" type="Health" dchg="true"/>{_STATUS}</DOType>
<DOType id="LPL" cdc="LPL">{_VENDOR}<DA name="swRev" fc="DC" bType="VisString255"><Val>{__version__}</Val></DA>
<DA name="configRev" fc="DC" bType="VisString255"><Val>1</Val></DA>
<DA name="ldNs" fc="EX" bType="VisString255"><Val>IEC 61850-7-4:2007B</Val></DA></DOType>
<DOType id="DPL" cdc="DPL">{_VENDOR}</DOType>
<DAType id="Analogue"><BDA name="f" bType="FLOAT32"/></DAType>
<EnumType id="Behaviour"><EnumVal ord="1">on</EnumVal></EnumType>
<EnumType id="CtlModel"><EnumVal ord="0">status-only</EnumVal></EnumType>
<EnumType id="Health"><EnumVal ord="1">Ok</EnumVal><EnumVal ord="2">Warning</EnumVal><EnumVal ord="3">Alarm</EnumVal>
</EnumType></types>"""
_SERVICES: Final = """<Services nameLength="64"><DynAssociation/><GetDirectory/><GetDataObjectDefinition/>
<DataObjectDirectory/><GetDataSetValue/><DataSetDirectory/><ReadWrite/><GetCBValues/>
<ReportSettings rptID="Dyn" optFields="Dyn" bufTime="Dyn" trgOps="Dyn" intgPd="Dyn" resvTms="true"/></Services>"""
_SYSTEM_NODES: Final = {
    "LLN0": {"Mod": "Mod", "Beh": "Beh", "Health": "Health", "NamPlt": "LPL"},
    "LPHD": {"PhyNam": "DPL", "PhyHealth": "Health", "Proxy": "SPS"},
}


def constraint(point: Point) -> str:
    return "MX" if point.type == "measurement" else "ST"


def scl_file(settings: ScadaSettings) -> bytes:
    own = settings.iec61850 or Iec61850ServerSettings()
    root = Element("SCL", xmlns="http://www.iec.ch/61850/2003/SCL", version="2007", revision="B", release="4")
    SubElement(root, "Header", id=own.ied, toolID="edgephm", nameStructure="IEDName")
    _add_address(root, own)
    ied = SubElement(root, "IED", name=own.ied, manufacturer="edgephm", type="edgephm", configVersion=__version__)
    ied.attrib |= {"originalSclVersion": "2007", "originalSclRevision": "B"}  # or tools take it for edition 1
    ied.append(ElementTree.fromstring(_SERVICES))
    server = SubElement(SubElement(ied, "AccessPoint", name="AP1"), "Server")
    SubElement(server, "Authentication")
    node_types = {kind: (kind, objects) for kind, objects in _SYSTEM_NODES.items()}
    for block, name in block_owners(settings.blocks).items():
        node_types |= _add_device(server, block, name)
    templates = SubElement(root, "DataTypeTemplates")
    for name, (kind, objects) in node_types.items():
        node_type = SubElement(templates, "LNodeType", id=name, lnClass=kind)
        node_type.extend(Element("DO", name=each, type=its_type) for each, its_type in objects.items())
    templates.extend(ElementTree.fromstring(_COMMON_TYPES))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="UTF-8", xml_declaration=True)) + b"\n"


def _add_address(root: Element, own: Iec61850ServerSettings) -> None:
    network = SubElement(SubElement(root, "Communication"), "SubNetwork", name="Station", type="8-MMS")
    address = SubElement(SubElement(network, "ConnectedAP", iedName=own.ied, apName="AP1"), "Address")
    host, port = split_address(own.listen)
    parts = {"OSI-TSEL": "0001", "OSI-SSEL": "0001", "OSI-PSEL": "00000001", "MMS-Port": str(port)}
    try:
        if not (ip := ipaddress.ip_address(host)).is_unspecified:
            parts = {"IP" if ip.version == 4 else "IPv6": host} | parts
    except ValueError:
        parts = {"DNSName": host} | parts
    for kind, text in parts.items():
        SubElement(address, "P", type=kind).text = text


def _add_device(server: Element, block: int, name: str) -> dict[str, tuple[str, dict[str, str]]]:
    """Return the class and the objects of each type of logical node that it uses."""
    device = SubElement(server, "LDevice", inst=logical_device(block, name), desc=printable(name))
    points = points_of(block)
    sets = {
        ALARMS: [each for each in points if each.from_alarms],
        VALUES: [each for each in points if not each.from_alarms],
    }
    _add_reports(SubElement(device, "LN0", lnClass="LLN0", inst="", lnType="LLN0"), device.attrib["inst"], sets)
    if block == GATEWAY_BLOCK:
        SubElement(device, "LN", lnClass="LPHD", inst="1", lnType="LPHD")
    by_class: dict[str, dict[str, Point]] = defaultdict(dict)
    for point in points:
        kind, its_name = _parts(point)
        by_class[kind][its_name] = point
    node_types = {}
    for kind, objects in by_class.items():
        type_name = f"{kind}_gateway" if block == GATEWAY_BLOCK else kind
        node = SubElement(device, "LN", lnClass=kind, inst="1", lnType=type_name)
        for its_name, point in objects.items():
            SubElement(node, "DOI", name=its_name, desc=f"{point.name} ({point.unit})" if point.unit else point.name)
        classes = {its_name: COMMON_CLASSES[point.type] for its_name, point in objects.items()}
        node_types[type_name] = kind, {"Beh": "Beh"} | classes
    return node_types


def _add_reports(node: Element, device: str, sets: dict[str, list[Point]]) -> None:
    for name, points in sets.items():
        members = SubElement(node, "DataSet", name=name)
        for point in points:
            kind, its_name = _parts(point)
            SubElement(members, "FCDA", ldInst=device, lnClass=kind, lnInst="1", doName=its_name, fc=constraint(point))
    for name, points in sets.items():
        # Clients know members by position, so a release that adds one must give another revision.
        revision = str(zlib.crc32(" ".join(map(data_object, points)).encode()) >> 1)
        report = SubElement(node, "ReportControl", name=f"brcb{name}", datSet=name, confRev=revision, buffered="true")
        SubElement(report, "TrgOps", dict.fromkeys(("dchg", "qchg", "dupd", "period", "gi"), "true"))
        fields = ("seqNum", "timeStamp", "dataSet", "reasonCode", "dataRef", "entryID", "configRef", "bufOvfl")
        SubElement(report, "OptFields", dict.fromkeys(fields, "true"))
        SubElement(report, "RptEnabled", max=str(_CLIENTS))


def _parts(point: Point) -> tuple[str, str]:
    kind, _, name = data_object(point).partition("1.")
    return kind, name
