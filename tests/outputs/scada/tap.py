"""A loopback proxy that records what passes, as a capture file for tshark. So no test needs a privilege."""

import contextlib
import socket
import struct
import subprocess
import threading

_RAW_IPV4 = 228
_SERVER_PORTS = {"iec104": 2404, "dnp3": 20000, "iec61850": 102}  # by which tshark knows them
_LOOPBACK = socket.inet_aton("127.0.0.1")


class Tap(contextlib.AbstractContextManager):
    """Hold `passing` to make it stall."""

    def __init__(self):
        self._sockets, self._packets, self.passing = contextlib.ExitStack(), [], threading.Lock()

    def before(self, protocol, port):
        """Return a port that leads to this one."""
        listener = self._sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._sockets.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._accept, args=(listener, _SERVER_PORTS[protocol], port), daemon=True).start()
        return listener.getsockname()[1]

    def _accept(self, listener, usual_port, port):
        with contextlib.suppress(OSError):
            while True:
                master, (_, its_port) = listener.accept()
                server = self._sockets.enter_context(socket.create_connection(("127.0.0.1", port)))
                self._sockets.enter_context(master)
                sent = {its_port: 1, usual_port: 1}
                for way in ((master, server, its_port, usual_port), (server, master, usual_port, its_port)):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=(*way, sent), daemon=True).start()

    def _pass_on(self, source, sink, from_port, to_port, sent):
        with contextlib.suppress(OSError):
            while data := source.recv(1400):
                with self.passing:
                    tcp = struct.pack(
                        ">HHIIBBHHH", from_port, to_port, sent[from_port], sent[to_port], 80, 24, 65535, 0, 0
                    )
                    ip = struct.pack(">BBHIBBH4s4s", 69, 0, 40 + len(data), 0, 64, 6, 0, _LOOPBACK, _LOOPBACK)
                    self._packets.append(ip + tcp + data)
                    sent[from_port] += len(data)
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def dissect(self, path):
        """Return each packet's protocols, and whatever tshark finds wrong with it."""
        header = struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, _RAW_IPV4)
        records = (struct.pack("<IIII", 0, at, len(it), len(it)) + it for at, it in enumerate(self._packets.copy()))
        path.write_bytes(header + b"".join(records))
        fields = ("-e", "frame.protocols", "-e", "_ws.malformed", "-e", "_ws.expert.message")
        shown = subprocess.run(
            ["tshark", "-nr", path, "-T", "fields", *fields], capture_output=True, text=True, check=True
        )
        packets = [line.partition("\t") for line in shown.stdout.splitlines()]
        return [(protocols.split(":"), complaints.strip()) for protocols, _, complaints in packets]

    def __exit__(self, *_):
        self._sockets.close()
