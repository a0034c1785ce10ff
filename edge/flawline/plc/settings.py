"""What a station's file says about its Modbus server."""

import ipaddress
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from flawline.files.settings import Settings
from flawline.reporting.messages import CommandName, listed_commands


def _own_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise ValueError("write this computer's IP address on the PLC's network, such as 192.168.10.5") from None


class ModbusSettings(Settings):
    host: Annotated[str, AfterValidator(_own_address)]  # no default: Modbus has no passwords
    port: int = Field(5020, ge=1, le=65535)  # the standard 502 needs a privilege that the service lacks
    queue: int = Field(1000, ge=1, le=10_000)
    commands: Annotated[tuple[CommandName, ...], BeforeValidator(listed_commands)] = ()
