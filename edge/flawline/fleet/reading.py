"""Reads what stations publish. Whatever could spoil the store or the page is refused here."""

import math
import re
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from flawline.grading.dirt import DirtCount
from flawline.reporting.messages import SCHEMAS, Message, Part, PieceMessage, StateMessage

MAX_PIECE_BYTES = 2_000_000
MAX_OTHER_BYTES = 200_000
_MAX_NAME_LENGTH = 300
_MAX_CLASSES = 200
_MAX_AMOUNT = 1e12
_YEARS = range(1970, 2200)
_PICTURE_TOPIC = re.compile(r"image/(.{1,300})/(\d{1,6})", re.ASCII)
_NAMES = ("id", "lot", "supplier", "product", "grade", "series", "model", "firmware")
_DIRT = TypeAdapter(DirtCount)


class UnreadableError(ValueError):
    """Its text says why, in a few words."""


@dataclass(frozen=True)
class Picture:
    piece_id: str
    index: int
    jpeg: bytes


def read_message(station: str, kind: str, payload: bytes) -> Message:
    """It counts for the station in its topic, which the broker vouches for, whatever name it holds."""
    _check_size(payload, MAX_PIECE_BYTES if kind == "piece" else MAX_OTHER_BYTES)
    schema = SCHEMAS[kind]
    try:
        message = schema.model_validate_json(payload)
        assert isinstance(message, Message)
        _check(message)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        if problem["loc"] == ("schema",):
            raise UnreadableError("it is of a newer kind; update flawline on this computer") from None
        raise UnreadableError(": ".join([*map(str, problem["loc"][-1:]), problem["msg"]])[:200]) from None
    return message if message.station == station else message.model_copy(update={"station": station})


def read_picture(kind: str, payload: bytes) -> Picture:
    """It is never decoded here; only a browser does that."""
    _check_size(payload, MAX_OTHER_BYTES)
    if not (named := _PICTURE_TOPIC.fullmatch(kind)) or not payload.startswith(b"\xff\xd8\xff"):
        raise UnreadableError("it is no JPEG of a defect")
    return Picture(named[1], int(named[2]), payload)


def picture_number(record: PieceMessage, index: int) -> int | None:
    """The number in the topic of a defect's picture. In a shortened record it is not the defect's index."""
    if not record.defects_omitted:
        return index
    named = _PICTURE_TOPIC.fullmatch(record.defects[index].image or "")
    return int(named[2]) if named else None


def dirt_of(record: PieceMessage) -> DirtCount | None:
    """None also for a record of version 0.1.0, which lacks the sums."""
    try:
        dirt = _DIRT.validate_python({"counts": record.dirt["counts"], **record.dirt["sums"]}) if record.dirt else None
    except (KeyError, TypeError, ValidationError):
        return None
    if dirt is None or len(dirt.counts) > _MAX_CLASSES:
        return None
    amounts = dirt.inspected_m2, dirt.area_mm2, dirt.squared_areas_mm4, dirt.largest_mm2, dirt.mass_kg or 0
    is_sound = all(amount == 0 or 1e-12 < amount < _MAX_AMOUNT for amount in (*amounts, *dirt.counts.values()))
    return dirt if is_sound and bool(dirt.area_mm2) == bool(dirt.squared_areas_mm4) else None


def _check_size(payload: bytes, limit_bytes: int) -> None:
    if len(payload) > limit_bytes:
        raise UnreadableError(f"it is over {limit_bytes // 1000} kB")


def _check(message: Message) -> None:
    fields = vars(message)
    names = [fields.get(name) or "" for name in _NAMES]
    amounts: list[float] = []
    if isinstance(message, PieceMessage):
        labels = {*message.class_counts, *(defect.label for defect in message.defects)}
        if len(labels) > _MAX_CLASSES:
            raise UnreadableError(f"it names over {_MAX_CLASSES} classes")
        names += labels
        amounts += [message.seq, message.defect_count, message.length_mm, message.width_mm, message.inspected_m2]
        amounts += [message.cut_yield or 0, *message.class_counts.values(), *(abs(cut.value) for cut in message.cuts)]
        amounts += [defect.area_mm2 for defect in message.defects]
    elif isinstance(message, StateMessage):
        amounts += [message.last_seq, message.backlog, message.heartbeat_s]
    if "id" not in message.model_fields_set or not message.id:
        raise UnreadableError("it has no id")
    if message.time.year not in _YEARS:
        raise UnreadableError(f"its time is in the year {message.time.year}")
    if max(map(len, names)) > _MAX_NAME_LENGTH:
        raise UnreadableError(f"a name in it is over {_MAX_NAME_LENGTH} letters")
    if not math.isfinite(_float_sum(message)):  # it would be stored as null, and the record could not be read again
        raise UnreadableError("a number in it is not finite")
    if not all(0 <= amount < _MAX_AMOUNT for amount in amounts):
        raise UnreadableError("a count or size in it is negative or impossibly large")


def _float_sum(part: Part) -> float:
    total = 0.0
    for value in vars(part).values():
        if type(value) is float:
            total += value
        elif type(value) is tuple:
            total += sum(_float_sum(inner) for inner in value if isinstance(inner, Part))
    return total
