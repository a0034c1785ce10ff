"""Shortens a message until the broker takes it. Counts and verdict stay true, and the station keeps the whole."""

import bisect
import json
from typing import Any

_SHORT_TEXT = 120


def truncated(payload: bytes, max_bytes: int) -> bytes:
    """Its shortest form, if even that is too large."""
    if len(payload) <= max_bytes:
        return payload
    message = json.loads(payload)
    if "defects" in message:
        message = _with_fewer_defects(message, max_bytes)
        if len(_encode(message)) > max_bytes:
            message |= {"cuts": [], "cuts_omitted": len(message["cuts"])}
    if len(_encode(message)) > max_bytes:
        message = _with_short_texts(message)
    return _encode(message)


def _with_fewer_defects(record: dict[str, Any], max_bytes: int) -> dict[str, Any]:
    defects, deciding = record["defects"], record["defect_index"]
    ranked = sorted(range(len(defects)), key=lambda index: (index != deciding, -defects[index]["area_mm2"]))

    def keeping(count: int) -> dict[str, Any]:
        kept = sorted(ranked[:count])
        return record | {
            "defects": [defects[index] for index in kept],
            "defects_omitted": len(defects) - count,
            "defect_index": kept.index(deciding) if deciding in kept else None,
        }

    counts = range(1, min(len(defects), max_bytes // 100) + 1)
    return keeping(bisect.bisect(counts, max_bytes, key=lambda count: len(_encode(keeping(count)))))


def _with_short_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_short_texts(item) for key, item in value.items()}
    return f"{value[:_SHORT_TEXT]}…" if isinstance(value, str) and len(value) > _SHORT_TEXT else value


def _encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode()
