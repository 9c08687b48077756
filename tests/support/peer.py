"""A Modbus device on raw sockets or a serial pair, which owes nothing to pymodbus and can misbehave."""

import os
import select
import socket
import socketserver
import struct
import subprocess
import threading
import time
import tty
from contextlib import contextmanager, suppress

from tests.support.commands import eventually
from tests.support.threads import InThread


def crc(data):
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = (value >> 1) ^ 0xA001 if value & 1 else value >> 1
    return struct.pack("<H", value)


def reframe(frame, pdu):
    """A TCP frame's header about another PDU."""
    return frame[:4] + struct.pack(">HB", len(pdu) + 1, frame[6]) + pdu


def rtu_frame(unit, pdu):
    body = bytes([unit]) + pdu
    return body + crc(body)


class PeerDevice:
    def __init__(self, rtu):
        self.rtu = rtu
        self.tables = {1: {}, 2: {}, 3: {}, 4: {}}  # by function code; an address that is absent is refused
        self.holding = self.tables[3]
        self.requests = []  # (unit, function, address, count or the one value that is written)
        self.times = []
        self.functions = {1, 2, 3, 4, 5, 6, 15, 16}
        self.tamper = lambda request, frame: frame  # returns what to send instead, or None for silence
        self.store = lambda table, values: table.update(values)

    @property
    def writes(self):
        return [request for request in self.requests if request[1] > 4]

    def answer(self, pdu):
        function, address, count = struct.unpack(">BHH", pdu[:5])
        if function not in self.functions:
            return bytes([function | 0x80, 1])
        table = self.tables[{5: 1, 15: 1, 6: 3, 16: 3}.get(function, function)]
        addresses = range(address, address + (1 if function in (5, 6) else count))
        if any(at not in table for at in addresses):
            return bytes([function | 0x80, 2])
        if function > 4:
            values = {5: [int(count == 0xFF00)], 6: [count], 15: pdu[6:]}.get(function)
            self.store(table, dict(zip(addresses, values or struct.unpack(f">{count}H", pdu[6:]), strict=True)))
            return pdu[:5]
        values = [table[at] for at in addresses]
        if function > 2:
            data = struct.pack(f">{count}H", *values)
        else:
            data = sum(bit << n for n, bit in enumerate(values)).to_bytes((count + 7) // 8, "little")
        return bytes([function, len(data)]) + data

    def serve(self, receive, send):
        """`receive` gives just so many bytes, or fewer at the end."""
        with suppress(OSError):
            while len(head := receive(6 if self.rtu else 12)) in (6, 12):
                unit, pdu = head[-6], head[-5:]
                if pdu[0] in (15, 16):
                    pdu += (size := receive(1)) + receive(size[0])
                assert not self.rtu or receive(2) == crc(bytes([unit]) + pdu)
                self.times.append(time.monotonic())
                self.requests.append(request := (unit, *struct.unpack(">BHH", pdu[:5])))
                reply = self.answer(pdu)
                if frame := self.tamper(request, rtu_frame(unit, reply) if self.rtu else reframe(head, reply)):
                    send(frame)


class Peer(InThread, PeerDevice, socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, port=0, rtu=False):
        PeerDevice.__init__(self, rtu)
        socketserver.ThreadingTCPServer.__init__(self, ("127.0.0.1", port), None)
        self.port = self.server_address[1]
        self.url = f"{'rtu-tcp' if rtu else 'tcp'}://127.0.0.1:{self.port}"
        self.connections = []

    def __exit__(self, *_):
        super().__exit__()
        self.hang_up()

    def finish_request(self, connection, _):
        self.connections.append(connection)
        self.serve(
            lambda count: connection.recv(count, socket.MSG_WAITALL), lambda frame: self._send(connection, frame)
        )

    def _send(self, connection, frame):
        # A serial converter passes a reply to whoever is connected by then.
        with suppress(OSError):
            (self.connections[-1] if self.rtu else connection).sendall(frame)

    def hang_up(self):
        for connection in list(self.connections):  # a copy, so that a client that reconnects at once is spared
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def serial_peer(folder, baud=115_200):
    """A device at the far end of a socat pair."""
    ends = folder / "ttyA", folder / "ttyB"
    with subprocess.Popen(["socat", *(f"pty,raw,echo=0,link={end}" for end in ends)]) as socat:
        eventually(lambda: all(end.exists() for end in ends))
        port = os.open(ends[1], os.O_RDWR | os.O_NOCTTY)
        tty.setraw(port)

        def receive(count):
            data = b""
            while len(data) < count and socat.poll() is None:
                if select.select([port], [], [], 0.02)[0]:
                    data += os.read(port, count - len(data))
            return data

        device = PeerDevice(rtu=True)
        device.url = f"rtu://{ends[0]}?baud={baud}&parity=N"
        thread = threading.Thread(target=device.serve, args=(receive, lambda frame: os.write(port, frame)))
        thread.start()
        try:
            yield device
        finally:
            socat.terminate()
            socat.wait()
            thread.join()
            os.close(port)
