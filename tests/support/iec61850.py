"""A monitor on libiec61850, which shares no code with the source."""

import pyiec61850.pyiec61850 as lib

from tests.support.ports import free_port

# libiec61850's own numbering of the bits of a quality
INVALID, QUESTIONABLE = lib.QUALITY_VALIDITY_INVALID, lib.QUALITY_VALIDITY_QUESTIONABLE
OLD, OUT_OF_RANGE = lib.QUALITY_DETAIL_OLD_DATA, lib.QUALITY_DETAIL_OUT_OF_RANGE
SUBSTITUTED, TEST, BLOCKED = lib.QUALITY_SOURCE_SUBSTITUTED, lib.QUALITY_TEST, lib.QUALITY_OPERATOR_BLOCKED


class Monitor:
    """`nodes` is {"LD/SIML1": {"H2ppm": options}}; options are any of "integer", "scaled", "units" and "instant"."""

    def __init__(self, nodes):
        self.port, self._model, devices = free_port(), lib.IedModel_create("DGA"), {}
        for reference, objects in nodes.items():
            device, name = reference.split("/")
            if device not in devices:
                devices[device] = lib.LogicalDevice_create(device, self._model)
                lib.CDC_ENS_create("Beh", lib.toModelNode(lib.LogicalNode_create("LLN0", devices[device])), 0)
            node = lib.toModelNode(lib.LogicalNode_create(name, devices[device]))
            lib.CDC_ENS_create("Beh", node, 0)
            for each, options in objects.items():
                instant = lib.CDC_OPTION_INST_MAG * ("instant" in options)
                made = lib.toModelNode(lib.CDC_MV_create(each, node, instant, "integer" in options))
                if "units" in options:
                    lib.CAC_Unit_create("units", made, True)
                if "scaled" in options:
                    lib.CAC_ScaledValueConfig_create("sVC", made)
        self._server = lib.IedServer_create(self._model)
        lib.IedServer_setLocalIpAddress(self._server, "127.0.0.1")
        self.start()

    def start(self):
        lib.IedServer_start(self._server, self.port)
        assert lib.IedServer_isRunning(self._server)

    def stop(self):
        lib.IedServer_stop(self._server)

    @property
    def connections(self):
        return lib.IedServer_getNumberOfOpenConnections(self._server)

    def _attribute(self, path):
        node = lib.IedModel_getModelNodeByShortObjectReference(self._model, path)
        assert node, path
        return lib.toDataAttribute(node)

    def put(self, path, number):
        is_float = isinstance(number, float)
        update = lib.IedServer_updateFloatAttributeValue if is_float else lib.IedServer_updateInt32AttributeValue
        update(self._server, self._attribute(path), number)

    def measure(self, node, values, time=None, quality=0, synchronised=True):
        lib.IedServer_lockDataModel(self._server)
        for name, number in values.items():
            self.put(f"{node}.{name}.mag.{'f' if isinstance(number, float) else 'i'}", number)
            lib.IedServer_updateQuality(self._server, self._attribute(f"{node}.{name}.q"), quality)
            if time:
                stamp = lib.Timestamp_create()
                lib.Timestamp_setTimeInSeconds(stamp, int(time))
                lib.Timestamp_setClockNotSynchronized(stamp, not synchronised)
                lib.IedServer_updateTimestampAttributeValue(self._server, self._attribute(f"{node}.{name}.t"), stamp)
                lib.Timestamp_destroy(stamp)
        lib.IedServer_unlockDataModel(self._server)
