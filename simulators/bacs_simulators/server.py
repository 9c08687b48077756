"""A Modbus TCP server on loopback that shows a site's points at their declared registers."""

import asyncio
import ipaddress
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from pymodbus.constants import ExcCodes
from pymodbus.exceptions import NoSuchIdException
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from bacs.errors import BacsError
from bacs.site.points import BIT_TABLES, Point
from bacs.site.schema import Site

_TABLES = {1: "coil", 2: "discrete", 3: "holding", 4: "input"}


@dataclass(frozen=True)
class Registers:
    """What the devices show at one moment."""

    words: Mapping[str, list[int] | None]  # of each point; None makes the device refuse to read it
    off: frozenset[str] = field(default_factory=frozenset)  # devices that do not answer


Source = Callable[[], Registers]


@contextmanager
def modbus_servers(site: Site, source: Source) -> Iterator[None]:
    """Serve every device of the site at its bus's address. `source` is asked at each request."""
    by_host: dict[tuple[str, int], list[SimDevice]] = defaultdict(list)
    for name, device in site.devices.items():
        points = {key: point for key, point in site.points.items() if point.device == name}
        by_host[site.buses[device.bus].endpoint].append(_device(name, device.unit_id, points, source))
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="simulator")
    thread.start()
    servers = []
    try:
        for endpoint, devices in by_host.items():
            servers.append(asyncio.run_coroutine_threadsafe(_start(endpoint, devices), loop).result())
        yield
    finally:
        for server in servers:
            asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def _start(endpoint: tuple[str, int], devices: list[SimDevice]) -> ModbusTcpServer:
    host, port = endpoint
    if not _is_loopback(host):
        raise BacsError(
            f"A simulator serves on loopback only, and {host} is not. Use tcp://127.0.0.1:PORT for the bus."
        )
    if len({device.id for device in devices}) < len(devices):
        raise BacsError(f"Two devices at {host}:{port} have the same `unit_id`. Give each its own.")
    server = ModbusTcpServer(devices, address=endpoint, ignore_missing_devices=True)
    try:
        await server.serve_forever(background=True)
    except RuntimeError:
        raise BacsError(f"Modbus port {port} is already in use. Stop what uses it, or choose another port.") from None
    return server


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _device(name: str, unit_id: int, points: Mapping[str, Point], source: Source) -> SimDevice:
    """Each table has a memory of its own, so that reading the wrong one gives itself away."""

    def memory(table: str) -> list[SimData]:
        size = max((point.address + point.width for point in points.values() if point.table == table), default=1)
        if table in BIT_TABLES:
            return [SimData(0, values=[False] * size, datatype=DataType.BITS)]
        return [SimData(0, values=[0] * size, datatype=DataType.REGISTERS)]

    tables = memory("coil"), memory("discrete"), memory("holding"), memory("input")
    return SimDevice(unit_id, tables, action=partial(_refresh, name, points, source))


async def _refresh(
    device: str,
    points: Mapping[str, Point],
    source: Source,
    function: int,
    start: int,
    address: int,
    count: int,
    memory: list[int],
    written: list[int] | list[bool] | None,
) -> ExcCodes | None:
    shown = source()
    if device in shown.off:
        raise NoSuchIdException(device)  # the server then stays silent, as a device that is off does
    if function not in _TABLES:
        return ExcCodes.ILLEGAL_FUNCTION
    is_bits = _TABLES[function] in BIT_TABLES
    # For bit tables pymodbus gives the count in words of 16.
    end = address + count * (16 if is_bits else 1)
    memory[:] = [0] * len(memory)
    for name, point in points.items():
        if point.table != _TABLES[function] or not address - point.width < point.address < end:
            continue
        if (words := shown.words[name]) is None:
            return ExcCodes.ILLEGAL_ADDRESS
        for at, word in enumerate(words, point.address):
            memory[at // 16 if is_bits else at] |= bool(word) << at % 16 if is_bits else word
    return None
