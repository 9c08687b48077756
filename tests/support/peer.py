"""A Modbus TCP device on raw sockets, which owes nothing to pymodbus and can misbehave."""

import socket
import socketserver
import struct
import threading
from contextlib import suppress


class Peer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Connection)
        self.port = self.server_address[1]
        self.tables = {1: {}, 2: {}, 3: {}, 4: {}}  # by function code; an address that is absent is refused
        self.holding = self.tables[3]
        self.requests = []  # (unit, function, address, count)
        self.connections = []
        self.tamper = lambda request, frame: frame  # returns what to send instead, or None for silence

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.hang_up()

    def hang_up(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, function, address, count):
        table = self.tables[function]
        if any(at not in table for at in range(address, address + count)):
            return bytes([function | 0x80, 2])
        values = [table[at] for at in range(address, address + count)]
        if function > 2:
            data = struct.pack(f">{count}H", *values)
        else:
            data = sum(bit << n for n, bit in enumerate(values)).to_bytes((count + 7) // 8, "little")
        return bytes([function, len(data)]) + data


def reframe(frame, pdu):
    """The frame's header about another PDU."""
    return frame[:4] + struct.pack(">HB", len(pdu) + 1, frame[6]) + pdu


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with suppress(OSError):
            while len(header := self.request.recv(12, socket.MSG_WAITALL)) == 12:
                request = struct.unpack(">BBHH", header[6:])
                self.server.requests.append(request)
                if frame := self.server.tamper(request, reframe(header, self.server.answer(*request[1:]))):
                    self.request.sendall(frame)
