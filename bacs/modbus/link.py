"""One TCP connection, and replies that can be trusted."""

import logging
from datetime import timedelta

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ConnectionException, ModbusException
from pymodbus.pdu import ModbusPDU

from bacs.modbus.blocks import Block
from bacs.site.points import BIT_TABLES

# pymodbus logs every failed attempt. The poller logs an outage once, with the device's name.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

_FUNCTIONS = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
_EXCEPTIONS = {1: "illegal function", 2: "illegal address", 3: "illegal value", 4: "device failure", 6: "busy"}
_GATEWAY_CODES = (10, 11)


class NoAnswerError(Exception):
    """The device gave no reply that belongs to the request."""


class UnreachableError(NoAnswerError):
    """The host takes no connection, so none of its devices can answer."""


class RefusedError(Exception):
    """The device replied with a Modbus exception."""

    def __init__(self, code: int) -> None:
        super().__init__(f"the device replied with exception {code} ({_EXCEPTIONS.get(code, 'other')})")
        self.code = code


class Link:
    def __init__(self, host: str, port: int, timeout: timedelta) -> None:
        self._address = f"{host}:{port}"
        self._timeout = timeout.total_seconds()
        self._client = ModbusTcpClient(host, port=port, timeout=self._timeout, retries=0, reconnect_delay=0)

    def read(self, unit_id: int, block: Block) -> list[int]:
        """The block's words, or its bits."""
        try:
            return _checked(self._exchange(unit_id, block), block)
        except NoAnswerError:
            # On a new connection, a late reply cannot be taken for the next request's.
            self.close()
            raise

    def close(self) -> None:
        self._client.close()

    def _exchange(self, unit_id: int, block: Block) -> ModbusPDU:
        was_open = self._client.connected
        if not self._client.connect():
            raise UnreachableError(f"cannot connect to {self._address}")
        request = {
            "coil": self._client.read_coils,
            "discrete": self._client.read_discrete_inputs,
            "holding": self._client.read_holding_registers,
            "input": self._client.read_input_registers,
        }[block.table]
        try:
            return request(block.address, count=block.count, device_id=unit_id)
        except (ConnectionException, OSError):
            if not was_open:
                raise NoAnswerError(f"{self._address} closed the connection") from None
        except ModbusException:
            cause = f"no valid reply from unit {unit_id} at {self._address} within {self._timeout:g} s"
            raise NoAnswerError(cause) from None
        # Gateways close idle connections, which is no fault.
        self.close()
        return self._exchange(unit_id, block)


def _checked(reply: ModbusPDU, block: Block) -> list[int]:
    """pymodbus accepts a reply of any length, and returns an exception reply like any other."""
    if reply.function_code & 0x7F != _FUNCTIONS[block.table]:
        raise NoAnswerError("the reply is to another function")
    if reply.isError():
        if reply.exception_code in _GATEWAY_CODES:
            raise NoAnswerError("the gateway cannot reach the device")
        raise RefusedError(reply.exception_code)
    is_bits = block.table in BIT_TABLES
    data = [int(bit) for bit in reply.bits] if is_bits else list(reply.registers)
    if len(data) != (block.count + -block.count % 8 if is_bits else block.count):
        raise NoAnswerError(f"the reply holds {len(data)} values, not the {block.count} asked for")
    return data
