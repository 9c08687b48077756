"""Reading every wired point once."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bacs.modbus.blocks import Block, plan
from bacs.modbus.codec import decode
from bacs.modbus.link import Link, NoAnswerError, RefusedError, UnreachableError
from bacs.site.points import Point
from bacs.site.schema import Site
from bacs.store.records import Quality, Sample

logger = logging.getLogger(__name__)

_BLOCK_MAY_BE_AT_FAULT = (2, 3)  # exceptions for a hole in the block, and for a block too long


@dataclass
class _Device:
    name: str
    unit_id: int
    blocks: list[Block]
    down: bool = False


class Poller:
    """Hosts are polled side by side. All the devices of one host share a connection and take turns."""

    def __init__(self, site: Site, points: Mapping[str, Point]) -> None:
        by_device: dict[str, dict[str, Point]] = defaultdict(dict)
        for name, point in points.items():
            if point.device:
                by_device[point.device][name] = point
        by_host: dict[tuple[str, int], list[_Device]] = defaultdict(list)
        for name, own in by_device.items():
            device = site.devices[name]
            by_host[site.buses[device.bus].endpoint].append(_Device(name, device.unit_id, plan(own, device.max_block)))
        self._hosts = {
            Link(*host, max(bus.timeout for bus in site.buses.values() if bus.endpoint == host)): devices
            for host, devices in by_host.items()
        }
        self._threads = ThreadPoolExecutor(max(len(self._hosts), 1), "bus")

    def poll(self) -> dict[str, Sample]:
        results = self._threads.map(_poll_host, self._hosts, self._hosts.values())
        return {name: sample for samples in results for name, sample in samples.items()}

    def close(self) -> None:
        self._threads.shutdown()
        for link in self._hosts:
            link.close()


def _poll_host(link: Link, devices: list[_Device]) -> dict[str, Sample]:
    samples: dict[str, Sample] = {}
    failure: NoAnswerError | None = None
    for device in sorted(devices, key=lambda device: device.down):
        if not isinstance(failure, UnreachableError):
            failure = _poll_device(link, device, samples)
        if failure:
            missing = Sample(None, Quality.MISSING, str(failure))
            samples = {name: missing for block in device.blocks for name, _ in block.points} | samples
        if failure and not device.down:
            logger.warning("Device %s is down: %s", device.name, failure)
        elif device.down and not failure:
            logger.info("Device %s is back", device.name)
        device.down = failure is not None
    return samples


def _poll_device(link: Link, device: _Device, samples: dict[str, Sample]) -> NoAnswerError | None:
    """Add the device's samples. A silent device costs one timeout, however many blocks it has."""
    position = 0
    while position < len(device.blocks):
        block = device.blocks[position]
        try:
            words = link.read(device.unit_id, block)
        except NoAnswerError as failure:
            return failure
        except RefusedError as refusal:
            if refusal.code in _BLOCK_MAY_BE_AT_FAULT and (halves := block.split()):
                device.blocks[position : position + 1] = halves
                continue
            samples |= {name: Sample(None, Quality.REFUSED, str(refusal)) for name, _ in block.points}
        else:
            for name, point in block.points:
                start = point.address - block.address
                samples[name] = decode(point, words[start : start + point.width])
        position += 1
    return None
