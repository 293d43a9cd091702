"""Device names: `/job:J/replica:R/task:T/device:TYPE:N`, of which every part is optional."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from tfio.errors import InvalidArgumentError

_PART = re.compile(
    r"job:(?P<job>[a-zA-Z]\w*|\*)|replica:(?P<replica>\d+|\*)|task:(?P<task>\d+|\*)"
    r"|(?:device:)?(?!job:|replica:|task:|device\b)(?P<device_type>[a-zA-Z]\w*|\*)(?::(?P<device_index>\d+|\*))?"
)


class DeviceSpec(NamedTuple):
    """A device name, whole or in part."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def from_string(name: str) -> DeviceSpec:
        """Parse a name. The short forms `GPU`, `GPU:1` and `/gpu:1` work too, and `*` leaves a part open."""
        spec = DeviceSpec()
        for part in filter(None, name.split("/")):
            match = _PART.fullmatch(part)
            if match is None:
                raise InvalidArgumentError(
                    f"{name!r} is not a device name; write 'CPU:0', 'GPU:1' or '/job:worker/task:0/device:CPU:0'"
                )
            for field, text in match.groupdict().items():
                if text not in (None, "*"):
                    value = text if field == "job" else text.upper() if field == "device_type" else int(text)
                    spec = spec.replace(**{field: value})
        return spec

    def replace(self, **parts: Any) -> DeviceSpec:
        return self._replace(**parts)

    def make_merged_spec(self, inner: DeviceSpec) -> DeviceSpec:
        """This name, with the parts that `inner` gives replaced."""
        return DeviceSpec._make(ours if theirs is None else theirs for ours, theirs in zip(self, inner, strict=True))

    def admits(self, other: DeviceSpec) -> bool:
        """Whether `other` agrees with every part that this name gives."""
        return all(ours in (None, theirs) for ours, theirs in zip(self, other, strict=True))

    def to_string(self) -> str:
        parts = zip(("job", "replica", "task"), self, strict=False)
        name = "".join(f"/{label}:{value}" for label, value in parts if value is not None)
        if self.device_type is None:
            return name
        return f"{name}/device:{self.device_type}:{'*' if self.device_index is None else self.device_index}"


LOCAL = DeviceSpec("localhost", 0, 0)
