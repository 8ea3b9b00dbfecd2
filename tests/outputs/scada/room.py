"""The core with a real store, and the table of points on it, in this process."""

from edgephm.outputs.scada.events import EventStream, PointTable
from edgephm.outputs.scada.outstation import ProtocolCursor
from edgephm.times import as_datetime
from tests.outputs import records
from tests.outputs.scada.masters import BLOCKS
from tests.support.gateway import Gateway


class Room(Gateway):
    def __init__(self, folder, **scada):
        self.healthy = True
        super().__init__(folder, scada={"blocks": BLOCKS, "iec104": {}} | scada)

    def configure(self, **transformers):
        super().configure(**transformers)
        names = {each.entry.id: name for name, each in self.core.transformers.items()}
        self.table = PointTable(BLOCKS, names, self.core.store.path, self._whole_status)
        self.show()

    def serve(self, **scada):
        self._settings["scada"] = {"blocks": BLOCKS} | scada
        self.restart()

    def _whole_status(self):
        return records.gateway(self.status(), healthy=self.healthy, time=as_datetime(self.true_time))

    def show(self):
        self.core.commit()
        self.table.show(self.core.store.scada.newest)

    def cursor(self, protocol="iec104"):
        queue = self.core.store.scada
        return ProtocolCursor(lambda: queue.cursors[protocol], lambda batch: queue.confirm(protocol, batch.place))

    def stream(self, protocol="iec104"):
        self.show()
        return EventStream(self.table, self.cursor(protocol).place())

    def sent(self, stream, confirm=None):
        """Return what T1's points are sent, by name."""
        self.show()
        sent = {}
        while batch := stream.take():
            for _, point, sample in filter(lambda change: change.block == 1, batch.changes):
                sent.setdefault(point.name, []).append(sample)
            if confirm:
                self.cursor(confirm).confirm(batch)
        return sent
