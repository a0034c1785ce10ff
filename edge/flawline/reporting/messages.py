"""Every JSON message on `flawline/<station>/`. The published schemas are generated from these classes."""

import uuid
from datetime import datetime, timezone
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WithJsonSchema,
    model_validator,
)

from flawline.types import Face, Verdict

ROOT_TOPIC = "flawline"

CommandName = Literal["lot", "product", "pause", "resume", "trigger"]
Condition = Literal["running", "idle", "paused", "camera_fault", "drift", "overload", "disk_trouble", "blind"]


def listed_commands(commands: Any) -> Any:
    """A setting may give one command, several, or `true` for all."""
    if not isinstance(commands, str | bool):
        return commands or ()
    return {"true": get_args(CommandName), "false": ()}.get(str(commands).lower(), (commands,))


def time_text(time: datetime) -> str:
    return time.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def valid_text(text: str) -> str:
    """A file's name, or an error that quotes one, may hold bytes that JSON cannot."""
    return text.encode(errors="replace").decode()


def _one_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("write one line of text")
    return text.strip()


Time = Annotated[
    AwareDatetime,
    PlainSerializer(time_text, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Name = Annotated[str, Field(max_length=100), AfterValidator(_one_line)]


class Part(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        populate_by_name=True,
        defer_build=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Message(Part):
    version: Annotated[Literal[1], Field(alias="schema")] = 1
    """Rises only when a field changes its meaning or goes. New fields may come at any time."""
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Unique, and the same when the message is sent again."""
    station: str
    time: Time
    """In UTC. For a piece, when its leading end was seen."""
    clock_synced: bool = False
    """False if no time server had set the station's clock: `time` may be far off."""

    def payload(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, by_alias=True)


def _is_none(value: Any) -> bool:
    return value is None


class DefectPart(Part):
    label: Annotated[str, Field(alias="class")]
    subtype: str | None = None
    score: float
    along_mm: float
    """From the piece's leading end to the defect's centre."""
    across_mm: float
    """From the piece's left edge to the defect's centre."""
    length_mm: float
    """The largest span, in any direction."""
    width_mm: float
    area_mm2: float
    start_mm: float
    """With `end_mm`, the extent along the piece."""
    end_mm: float
    left_mm: float
    """With `right_mm`, the extent across the piece."""
    right_mm: float
    image: str | None = None
    """The topic of its JPEG, below the station's, if one is sent."""
    face: Face | None = Field(default=None, exclude_if=_is_none)
    """Only on a piece with a `back`. Places on either face count in the front's frame."""


class BackPart(Part):
    """A board's second face, as it was measured; all sizes are 0 if none was found."""

    length_mm: float
    width_mm: float
    inspected_m2: float
    profile_hash: str | None = None
    """Of the back camera's profile; null for a board that was turned over."""


class CutPart(Part):
    start_mm: float
    end_mm: float
    part: str
    value: float


def _added_later(*names: str) -> ConfigDict:
    """The schema does not require these fields, since a record that version 0.1.0 stored is sent as it was."""

    def relax(schema: dict[str, Any]) -> None:
        schema["required"] = [name for name in schema["required"] if name not in names]

    return ConfigDict(json_schema_extra=relax)


class PieceMessage(Message):
    """One piece, whatever its verdict. Topic `piece`, QoS 1."""

    model_config = _added_later("sensitivity", "rules_hash", "parts_hash", "bow_mm")

    seq: int
    """Counts the station's pieces from 1, without gaps, across restarts."""
    series: str
    """No two pieces share both `series` and `seq`. A new, copied or restored state folder starts a new one."""
    verdict: Verdict
    grade: str | None = None
    reason: str | None = None
    rule: str | None = None
    """The rule that kept the piece from the next better grade."""
    defect_index: int | None = None
    """The place in `defects` of the one that decided."""
    label: Annotated[str | None, Field(alias="class")] = None
    """A classifier's answer for the whole piece."""
    score: float
    length_mm: float
    width_mm: float
    bow_mm: float | None = None
    """How far the middle of a rectangular piece lies to the side of the line between its ends."""
    inspected_m2: float
    back: BackPart | None = Field(default=None, exclude_if=_is_none)
    """Only where the product has two faces inspected. `inspected_m2` then counts both."""
    product: str
    lot: str | None = None
    supplier: str | None = None
    model: str
    model_hash: str
    profile: str
    profile_hash: str
    sensitivity: float | None = None
    """From -1 to 1."""
    rules_hash: str | None = None
    """The first 12 digits of the rules file's SHA-256; null without rules."""
    parts_hash: str | None = None
    """The same for the parts file."""
    file: str | None = None
    """The picture's name, where each picture in a folder is a piece."""
    cuts: tuple[CutPart, ...] = ()
    cut_yield: float | None = None
    """The share of the length that became parts."""
    dirt: dict[str, Any] | None = None
    defect_count: int
    class_counts: dict[str, int] = {}
    """Defects by class, omitted ones included."""
    defects_omitted: int = 0
    """How many of the smallest were left out of `defects` to fit the broker's limit. The station keeps them."""
    cuts_omitted: int = 0
    """How many of the last cuts were left out, if leaving out every defect was not enough."""
    defects: tuple[DefectPart, ...] = ()


class StationState(Part):
    state: Condition
    alarms: dict[str, Annotated[str, BeforeValidator(lambda text: valid_text(str(text)))]] = {}
    """All that are raised now, by code."""
    product: str | None = None
    lot: str | None = None
    supplier: str | None = None
    model: str | None = None
    model_hash: str | None = None
    rules_hash: str | None = None
    """As in `piece`; null without rules."""
    parts_hash: str | None = None
    sensitivity: float | None = None
    belt_mm_s: float = 0
    belt_limit_mm_s: float | None = None
    passed: int = 0
    rejected: int = 0
    uninspected: int = 0


class StateMessage(StationState, Message):
    """How the station is. Topic `state`, retained, sent on change and at least every `heartbeat_s`."""

    model_config = _added_later("model", "model_hash", "rules_hash", "parts_hash", "sensitivity")

    heartbeat_s: float
    backlog: int
    """Records that the broker has not acknowledged."""
    temperature_c: float | None = None
    last_seq: int
    """Of the newest stored piece."""
    series: str
    device: str
    """A hash of the board's serial number."""
    firmware: str


class LineEvent(Message):
    """Something that happened on the line, with what was running then."""

    model_config = _added_later("product", "lot", "supplier")

    product: str | None = None
    lot: str | None = None
    supplier: str | None = None


class AlarmMessage(LineEvent):
    """An alarm was raised or cleared. Topic `alarm`, QoS 1."""

    code: str
    message: str
    active: bool


class GapMessage(LineEvent):
    """Belt went by unseen, and may have carried pieces that have no record. Topic `gap`, QoS 1."""

    length_mm: float
    reason: str


class GateMessage(LineEvent):
    """The gate did not do what the piece's verdict says. Topic `gate`, QoS 1."""

    piece_id: str
    outcome: str
    """`diverted_late_verdict` or `missed`."""
    lateness_ms: float


class CandidatePart(Part):
    species: str
    score: float


class Identification(Part):
    species: str | None
    """Null for an unknown wood or a poor picture; `reason` says which."""
    candidates: tuple[CandidatePart, ...] = Field(default=(), max_length=50)
    reason: str | None = None
    specimen: str | None = Field(default=None, max_length=200)
    """The inspector's name for the log or load."""
    lot: str | None = Field(default=None, max_length=200)
    operator: str | None = Field(default=None, max_length=200)
    declared: str | None = Field(default=None, max_length=200)
    """The species on the load's papers."""
    declaration: Literal["agrees", "disagrees", "cannot tell"] | None = None
    note: str | None = Field(default=None, max_length=2000)
    photos: tuple[str, ...] = Field(default=(), max_length=100)
    library: str | None = None
    library_hash: str | None = None
    declaration_reason: str | None = None
    threshold: float | None = None
    """The score that a name needed."""
    agree_threshold: float | None = None
    """The score that `agrees` needed."""


class IdentificationMessage(Identification, Message):
    """A specimen of wood was identified, or its record was corrected or voided. Topic `identification`, QoS 1."""

    model_config = _added_later(
        *("declaration_reason", "threshold", "agree_threshold"),
        *("amends", "revision", "voided", "amended_by", "amendment_reason"),
    )

    amends: str | None = None
    """The `id` of the specimen's first message, which this one replaces whole. It is no further specimen."""
    revision: int = 0
    """Of a specimen's messages, the one with the highest stands."""
    voided: bool = False
    amended_by: str | None = Field(default=None, max_length=200)
    amendment_reason: str | None = Field(default=None, max_length=2000)


class Command(Part):
    model_config = ConfigDict(extra="forbid")

    command: CommandName
    name: Name | None = None
    """Of the lot to start or the product to switch to."""
    supplier: Name | None = None

    @model_validator(mode="after")
    def _complete(self) -> "Command":
        if (self.name is None) == (self.command in ("lot", "product")):
            raise ValueError(f"{self.command} {'needs a' if self.name is None else 'takes no'} name")
        if self.supplier and self.command != "lot":
            raise ValueError("only lot takes a supplier")
        return self


class CommandMessage(Command):
    """What a dashboard asks of a station. Topic `cmd`, never retained."""

    version: Annotated[Literal[1], Field(alias="schema")] = 1
    id: Name | None = None
    """Comes back in the reply. A command whose id was seen lately is not carried out again."""
    time: Time
    """When it was sent, with its offset from UTC."""


class ReplyMessage(Message):
    """The answer to a command. Topic `cmd/reply`, QoS 1."""

    command_id: str | None = None
    command: str | None = None
    accepted: bool
    reason: str | None = None


SCHEMAS: dict[str, type[Part]] = {
    "piece": PieceMessage,
    "state": StateMessage,
    "alarm": AlarmMessage,
    "gap": GapMessage,
    "gate": GateMessage,
    "identification": IdentificationMessage,
    "cmd": CommandMessage,
    "cmd-reply": ReplyMessage,
}
