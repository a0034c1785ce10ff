"""The forms in which `flawline inspect` gives its results: JSON, a table, masks and overlays."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from flawline.cli.inspect_files import Result
from flawline.cli.wording import verdict_word
from flawline.errors import SettingsError
from flawline.files.results import encode_result, may_replace
from flawline.files.sources import Source
from flawline.grading.dirt import DirtCount
from flawline.imaging.masks import draw_overlay, paint_mask
from flawline.inspection.piece import Defect
from flawline.types import Finding

_ROWS_PER_PICTURE = 12
_LONGEST_JPEG_PX = 65_500


def as_json_line(result: Result) -> str:
    inspection = result.inspection
    line = {
        "image": result.picture.source.name,
        "frame": result.picture.frame,
        "verdict": inspection.verdict,
        "reason": inspection.unseen,
        "class": inspection.label,
        "score": round(float(inspection.score), 6),
        "elapsed_ms": round(result.elapsed_ms, 3),
        "defects": [_defect_fields(finding, defect) for finding, defect in _pairs(result)],
        "dirt": result.dirt and result.dirt.summary(),
    }
    return json.dumps({key: value for key, value in line.items() if value is not None})


def scale_note(name: str, width_px: int, assumed_mm_per_px: float) -> str:
    width_mm = width_px * assumed_mm_per_px
    return (
        f"Note: pictures are taken to be at the model's scale, {assumed_mm_per_px:g} mm per pixel, which makes "
        f"{click.format_filename(name)} {width_mm:.0f} mm wide. If it is not, the results are "
        "wrong: give --mm-per-px, the width of the view in mm divided by its width in pixels."
    )


def _pairs(result: Result) -> list[tuple[Finding, Defect | None]]:
    findings = result.inspection.findings
    return list(zip(findings, result.defects or [None] * len(findings), strict=True))


def _defect_fields(finding: Finding, defect: Defect | None) -> dict[str, Any]:
    fields = {"class": finding.label, "score": round(float(finding.score), 6), "box_px": list(map(int, finding.box_px))}
    if finding.subtype:
        fields["subtype"] = finding.subtype
    if defect:
        fields |= {name: round(getattr(defect, name), 4) for name in ("length_mm", "width_mm", "area_mm2")}
    return fields


class Table:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._name_width = min(max(len(source.name) for source in sources), 60)
        self._verdicts: Counter[str] = Counter()
        self._dirt: DirtCount | None = None

    def rows(self, result: Result) -> str:
        picture, inspection = result.picture, result.inspection
        self._verdicts[inspection.verdict] += 1
        name = click.format_filename(picture.source.name) + ("" if picture.frame is None else f" frame {picture.frame}")
        counts = Counter(finding.label for finding in inspection.findings).most_common()
        found = inspection.label or ", ".join(f"{count} {label}" for label, count in counts) or "no defects"
        remark = "not readable" if result.error else inspection.unseen or found
        lines = [f"{name:<{self._name_width}}  {verdict_word(inspection.verdict)}  {remark}"]
        largest = [] if inspection.label else sorted(_pairs(result), key=lambda pair: -pair[0].area_px)
        lines += [_defect_row(*pair) for pair in largest[:_ROWS_PER_PICTURE]]
        if len(largest) > _ROWS_PER_PICTURE:
            lines.append(f"    and {len(largest) - _ROWS_PER_PICTURE} smaller ones; --json lists all")
        if result.dirt:
            self._dirt = self._dirt + result.dirt if self._dirt else result.dirt
            lines.append(f"    {_dirt_row(result.dirt)}")
        return "\n".join(lines)

    def summary(self) -> str:
        counts = ", ".join(f"{self._verdicts[verdict]} {verdict}" for verdict in ("pass", "reject", "uninspected"))
        return f"\nIn all: {counts}." + (f"\n{_dirt_row(self._dirt)}" if self._dirt else "")


def _defect_row(finding: Finding, defect: Defect | None) -> str:
    left, top, right, bottom = finding.box_px
    size = f"{right - left} x {bottom - top} px"
    if defect:
        size = f"{defect.length_mm:.1f} x {defect.width_mm:.1f} mm, {defect.area_mm2:.2f} mm²"
    place = f"x {(left + right) // 2}, y {(top + bottom) // 2}"
    return f"    {finding.subtype or finding.label:<16} {size:<32} at {place:<18} score {finding.score:.2f}"


def _dirt_row(dirt: DirtCount) -> str:
    low, high = dirt.mm2_per_m2_interval or (0, 0)
    counts = ", ".join(f"{name} {count}" for name, count in dirt.counts.items())
    per_kg = "" if dirt.mm2_per_kg is None else f", {dirt.mm2_per_kg:.1f} mm²/kg"
    per_m2 = f"{dirt.mm2_per_m2:.1f} mm²/m² (95%: {low:.1f} to {high:.1f})"
    return f"Dirt on {dirt.inspected_m2:.3g} m²: {counts}; {per_m2}{per_kg}"


class PictureWriter:
    """Replaces only its own results from an earlier run."""

    def __init__(self, masks: Path | None, overlays: Path | None, sources: Sequence[Source]) -> None:
        self._masks, self._overlays = masks, overlays
        self._written: set[Path] = set()
        for folder in filter(None, (masks, overlays)):
            if any((folder / source.stem).parent.resolve() == Path(source.name).parent.resolve() for source in sources):
                raise SettingsError(
                    f"{folder} holds pictures to inspect, which results would replace. Name another folder."
                )
        for source in sources:
            if masks:
                _check_replaceable(masks / f"{source.stem}.png")
            if overlays:
                _check_replaceable(overlays / f"{source.stem}.jpg")

    def write(self, result: Result) -> None:
        pixels, findings = result.picture.pixels, result.inspection.findings
        if not isinstance(pixels, np.ndarray):
            return
        if self._masks:
            mask = paint_mask(findings, *pixels.shape[:2]).view(np.uint8) * np.uint8(255)
            self._save(self._masks, result, mask, ".png")
        if self._overlays:
            suffix = ".jpg" if max(pixels.shape) <= _LONGEST_JPEG_PX else ".png"
            self._save(self._overlays, result, draw_overlay(pixels, findings), suffix)

    def _save(self, folder: Path, result: Result, pixels: np.ndarray, suffix: str) -> None:
        frame = result.picture.frame
        stem = f"{result.picture.source.stem}{'' if frame is None else f'-{frame:06d}'}"
        path, number = folder / f"{stem}{suffix}", 1
        while path in self._written:
            number += 1
            path = folder / f"{stem}-{number}{suffix}"
        self._written.add(path)
        _check_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_result(pixels, suffix))


def _check_replaceable(path: Path) -> None:
    if not may_replace(path):
        raise SettingsError(f"{path} is no result of flawline's, and would be replaced. Name another folder.")
