"""What a station's file says about its broker."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, model_validator

from flawline.errors import SettingsError
from flawline.files.settings import RelativePath, Settings
from flawline.reporting.messages import CommandName, listed_commands

_PORTS = {"mqtt": 1883, "mqtts": 8883}


def _fit_for_a_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("use up to 64 letters (A to Z), digits, - and _, starting with a letter or digit")
    return name


StationId = Annotated[str, AfterValidator(_fit_for_a_topic)]


def _broker_url(url: str) -> str:
    if "@" in url:
        raise ValueError("give the user name and password as settings of their own, not inside the address")
    try:
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        is_plain = parts.path in ("", "/") and not parts.query and not parts.fragment and parts.port != 0
        if parts.scheme in _PORTS and is_plain and re.fullmatch(rb"[\w.:%-]+", (parts.hostname or "").encode("idna")):
            return f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        pass
    raise ValueError("write the broker's address as mqtt://HOST:1883, or mqtts://HOST:8883 for TLS")


class MqttSettings(Settings):
    url: Annotated[str, AfterValidator(_broker_url)]
    protocol: Literal["5", "3.1.1"] = "5"
    username: str | None = Field(default=None, max_length=1000)
    password: SecretStr | None = Field(default=None, max_length=10_000)
    password_file: RelativePath | None = None
    ca_file: RelativePath | None = None  # without it, the system's authorities
    certificate_file: RelativePath | None = None
    key_file: RelativePath | None = None
    keepalive_s: int = Field(default=15, ge=2, le=3600)
    max_message_kb: int = Field(default=128, ge=2, le=65_536)
    pictures_per_piece: int = Field(default=3, ge=0, le=50)
    home_assistant: bool = True
    commands: Annotated[tuple[CommandName, ...], BeforeValidator(listed_commands)] = ()

    @model_validator(mode="after")
    def _agree(self) -> "MqttSettings":
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if (self.ca_file or self.certificate_file) and not self.uses_tls:
            raise ValueError("certificates are used only with TLS, so start the url with mqtts://")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs certificate_file")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith("mqtts:")

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or _PORTS[parts.scheme]

    def refusal_remedy(self, station: str) -> str:
        """The usual ACL ties each login to the topics of its own name."""
        if self.username in (None, station):
            return "Check its ACL and limits."
        return f"Check its ACL: the station is named {station}, but logs in as {self.username}."


def broker_from_options(url: str, **options: Any) -> MqttSettings:
    """For a broker that is named on the command line: a wrong value is a `SettingsError`."""
    try:
        return MqttSettings(url=url, **options)
    except ValidationError as error:
        raise SettingsError(f"Broker: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def station_from_option(name: str) -> str:
    try:
        return _fit_for_a_topic(name)
    except ValueError as error:
        raise SettingsError(f"--station: {error}.") from None
