"""Where the station's page listens, and who may use it."""

import ipaddress
import secrets
from typing import Any

from pydantic import Field, SecretStr, model_validator

from flawline.files.settings import RelativePath, Settings

SHORTEST_PASSWORD = 8


class WebSettings(Settings):
    enabled: bool = True
    host: str = Field("127.0.0.1", min_length=1)
    port: int | None = Field(None, ge=0, le=65535)  # None: 8080, or a free one if that is taken; 0: a free one
    password: SecretStr | None = None
    names: tuple[str, ...] = ()  # host names that it is reached by, beside this computer's own
    certificate: RelativePath | None = None
    key: RelativePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _switch_alone(cls, value: Any) -> Any:
        is_switch = isinstance(value, str | bool) and str(value).lower() in ("true", "false", "yes", "no", "on", "off")
        return {"enabled": value} if is_switch else value

    @model_validator(mode="after")
    def _is_guarded(self) -> "WebSettings":
        if self.password is None and self.enabled and (self.names or not is_loopback(self.host)):
            raise ValueError("other computers could reach the page, so it needs a password. Add `password:`")
        if self.password is not None and len(self.password.get_secret_value()) < SHORTEST_PASSWORD:
            raise ValueError(f"the password is too short. Use {SHORTEST_PASSWORD} characters or more")
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both certificate and key, or neither")
        return self


def new_code() -> str:
    """A password to read off a screen and type on a phone: 59 bits, and no letters that look alike."""
    return "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4)) for _ in range(3))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
