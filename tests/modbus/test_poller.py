import logging
import time
from contextlib import ExitStack, closing

import pytest

from bacs.modbus.poller import Poller
from bacs_simulators.server import free_port
from tests.support.peer import Peer, reframe
from tests.support.sites import bus, point


@pytest.fixture
def peer():
    with Peer() as peer:
        peer.holding.update({address: address for address in range(400)})
        yield peer


@pytest.fixture
def poller(make_site):
    """Makes a function that polls, and gives each point's value, or its quality if it has none."""
    with ExitStack() as stack:

        def make(text):
            site = make_site(text)
            poller = stack.enter_context(closing(Poller(site, site.points)))
            return lambda: {name: s.quality if s.value is None else s.value for name, s in poller.poll().items()}

        yield make


def test_neighbouring_points_are_read_in_blocks(peer, poller):
    poll = poller(bus(peer.port, d=7) + "".join(point(f"p{n}", n) for n in [*range(130), 300]))
    assert poll() == {f"p{n}": n for n in [*range(130), 300]}
    assert peer.requests == [(7, 3, 0, 125), (7, 3, 125, 5), (7, 3, 300, 1)]


def test_each_table_has_its_own_function(peer, poller):
    peer.tables[1].update({0: 1, 1: 0, 2: 1})
    peer.tables[2][2], peer.tables[4][2] = 0, 44
    coils = "".join(point(f"c{n}", n, type="bool", table="coil") for n in range(3))
    others = point("d", 2, type="bool", table="discrete") + point("i", 2, table="input") + point("h", 2)
    assert poller(bus(peer.port, d=1) + coils + others)() == {"c0": 1, "c1": 0, "c2": 1, "d": 0, "i": 44, "h": 2}


def test_a_block_across_a_hole_is_split_for_good_and_only_the_bad_point_is_flagged(peer, poller):
    del peer.holding[3], peer.holding[8]
    poll = poller(bus(peer.port, d=1) + "".join(point(f"p{n}", n) for n in (0, 1, 5, 8)))
    assert poll() == {"p0": 0, "p1": 1, "p5": 5, "p8": "refused"}
    peer.requests.clear()
    poll()
    assert [request[2:] for request in peer.requests] == [(0, 2), (5, 1), (8, 1)]


def test_a_late_reply_is_never_taken_for_the_next(peer, poller):
    peer.tamper = lambda request, frame: time.sleep(0.3 * (request[0] == 1)) or frame
    poll = poller(bus(peer.port, slow=1, d=2) + point("a", 100, device="slow") + point("b", 200) + point("c", 300))
    assert poll() == poll() == {"a": "missing", "b": 200, "c": 300}


@pytest.mark.parametrize(
    "tamper",
    [
        lambda frame: reframe(frame, b"\x03\x02\x00\x09"),
        lambda frame: reframe(frame, b"\x03\x06" + bytes(6)),
        lambda frame: reframe(frame, b"\x04" + frame[8:]),
        lambda frame: reframe(frame, b"\x03"),
        lambda frame: reframe(frame, b"\x83\x0b"),
        lambda frame: frame[:6] + b"\x09" + frame[7:],
        lambda frame: b"\x77\x77" + frame[2:],
        lambda frame: frame[:-1],
        lambda frame: b"HTTP/1.1 400 Bad Request\r\n\r\n",
    ],
    ids=["short", "long", "function", "empty", "gateway", "unit", "transaction", "cut off", "not Modbus"],
)
def test_a_wrong_reply_gives_no_value_and_the_next_poll_recovers(peer, poller, tamper):
    poll = poller(bus(peer.port, d=1) + point("a", 1) + point("b", 2))
    peer.tamper = lambda request, frame: tamper(frame)
    assert poll() == {"a": "missing", "b": "missing"}
    peer.tamper = lambda request, frame: frame
    assert poll() == {"a": 1, "b": 2}


def test_devices_of_one_host_share_a_connection_and_an_idle_close_loses_no_sample(peer, poller, caplog):
    poll = poller(bus(peer.port, d=1, e=2) + point("a", 1) + point("b", 2, device="e"))
    poll()
    assert len(peer.connections) == 1
    peer.hang_up()
    assert (poll(), caplog.messages) == ({"a": 1, "b": 2}, [])


def test_a_dead_unit_costs_one_request_and_goes_last(peer, poller):
    peer.tamper = lambda request, frame: frame if request[0] == 2 else None
    poll = poller(bus(peer.port, d=1, e=2) + point("a", 0) + point("b", 300) + point("c", 5, device="e"))
    assert poll() == poll() == {"a": "missing", "b": "missing", "c": 5}
    assert [request[0] for request in peer.requests] == [1, 2, 2, 1]


def test_a_device_that_is_off_at_start_is_found_later_and_its_outage_logged_once(poller, caplog):
    caplog.set_level(logging.INFO, "bacs")
    poll = poller(bus(port := free_port(), d=1) + point("a", 0))
    assert poll() == poll() == {"a": "missing"}
    with Peer(port) as peer:
        peer.holding[0] = 0
        assert poll() == {"a": 0}
    assert caplog.messages == [f"Device d is down: cannot connect to 127.0.0.1:{port}", "Device d is back"]
