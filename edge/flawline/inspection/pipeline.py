"""The one way from a piece's image to its measured defects, for the belt, files, replays and evaluation alike."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from flawline.inspection.measuring import measure_all
from flawline.inspection.missing_material import with_missing_material
from flawline.inspection.piece import Defect, Piece, Section
from flawline.inspection.piece_frame import PieceFrame
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.piece_shape import PieceShape
from flawline.inspection.sections import pack_mask
from flawline.models.card import Outline
from flawline.models.mirroring import outline_of, without_background
from flawline.models.model import Model
from flawline.models.tile_merge import Tile
from flawline.models.tiling import Rows
from flawline.types import Face, Image, Inspection, Scale


@dataclass(frozen=True)
class Inspecting:
    """What pieces are inspected with."""

    model: Model
    outline: Outline | None = None  # None: as the model's card says
    pool: Executor | None = None
    encode: Callable[[Image], bytes] | None = None  # given, the pictures are kept as sections
    show: Callable[[Image, Inspection], None] | None = None  # gets each tile, for whoever watches
    outline_thread: Executor | None = None  # a single one, on which a belt's pieces are outlined and measured

    @property
    def is_rectangle(self) -> bool:
        return (self.outline or self.model.card.outline) == "rectangle"


@dataclass(frozen=True)
class InspectedFace(Inspection):
    """`findings` are in the pixels of the piece's image. The rest is in mm, and empty if the scale is not known."""

    length_mm: float = 0.0
    width_mm: float = 0.0
    bow_mm: float | None = None
    inspected_m2: float = 0.0
    defects: tuple[Defect, ...] = ()
    carried_defects: tuple[Defect, ...] = ()
    sections: tuple[Section, ...] = ()

    def as_piece(self, piece_id: str, seen_s: float = 0.0, belt_mm: float = 0.0) -> Piece:
        measured = {name: value for name, value in vars(self).items() if name != "findings"}
        return Piece(piece_id, seen_s, belt_mm, **measured)


def inspect_piece(image: PieceImage | Iterable[PieceImage], inspecting: Inspecting) -> InspectedFace:
    """A piece, whole or in bands."""
    bands = iter([image] if isinstance(image, PieceImage) else image)
    first = next(bands)
    inspection = PieceInspection(inspecting, first.scale, first.face)
    inspection.feed(first)
    for band in bands:
        inspection.feed(band)
    return inspection.finish()


def as_the_model_sees(image: PieceImage) -> Image:
    """For teaching, which must learn from what inspection will show it."""
    return surface_of(image)[1]


def surface_of(image: PieceImage) -> tuple[int, Image]:
    """The piece's first column, and its pixels from there with the background hidden."""
    if image.mask is None:
        return 0, image.pixels
    columns, surface = without_background(image.pixels, outline_of(PieceShape().add(0, image.mask), image.pixels))
    return columns.start, surface


class PieceInspection:
    """`inspect_piece` for bands that are yet to come. It holds about one tile of pixels, however long the piece.

    The result does not depend on how the rows are divided into bands.
    """

    def __init__(self, inspecting: Inspecting, scale: Scale | None, face: Face = "front") -> None:
        self._scale, self._face = scale, face
        self._is_rectangle = inspecting.is_rectangle
        self._shape, self._width_px = PieceShape(), 0
        self._tiles: list[_KeptTile] = []
        # Not a method: that cycle would leave each board's pixels to the garbage collector, which seldom comes.
        self._tiler = inspecting.model.start_tiler(scale, inspecting.pool, partial(_keep, inspecting, self._tiles))

    @property
    def fed_px(self) -> int:
        return self._tiler.fed_px

    @property
    def inspected_px(self) -> int:
        """Rows above this have gone to the model; others wait for more."""
        return self._tiler.cut_px

    @property
    def longest_wait_px(self) -> int:
        return self._tiler.longest_wait_px

    def feed(self, band: PieceImage) -> None:
        self._width_px = band.pixels.shape[1]
        for span, unseen in band.spans():
            mask = None if band.mask is None else band.mask[span]
            edges = None if mask is None else self._shape.add(self.fed_px, mask, band.slid_px)
            if unseen:
                self._tiler.skip(span.stop - span.start, unseen)
            else:
                self._tiler.feed(Rows(band.pixels[span], mask, edges))

    def flush(self) -> None:
        """Inspect the rows that wait for more."""
        self._tiler.flush()

    def finish(self, unseen: str | None = None) -> InspectedFace:
        """`unseen` tells why the rows that came may not be the whole piece."""
        self.flush()
        return self.take(0, self.fed_px, unseen)

    def take(self, top_px: int, bottom_px: int, unseen: str | None = None) -> InspectedFace:
        """Some inspected rows as a piece, as of a web; all above is forgotten. A defect belongs where it begins."""
        result = self._tiler.result(top_px, bottom_px)
        findings, unseen = list(result.findings), unseen or result.unseen
        scale = self._scale or Scale.of(1)
        is_whole = self._is_rectangle and self._shape.row_count == bottom_px - top_px > 0
        frame = self._shape.rectangle_frame(scale) if is_whole else None
        if frame and not unseen:
            findings = with_missing_material(self._shape.cells, frame, result.findings)
            findings.sort(key=lambda finding: finding.box_px[1::-1])
        score = float(max([result.score, *(finding.score for finding in findings)]))
        seen = Inspection(tuple(findings), score, result.label, unseen)
        face = InspectedFace(**vars(seen))
        if self._scale:
            face = self._measured(seen, top_px, bottom_px, frame or self._upright_frame(scale, top_px, bottom_px))
        self._tiler.forget_above(bottom_px)
        self._tiles[:] = [kept for kept in self._tiles if kept.tile.core[3] > bottom_px]
        return face

    def _upright_frame(self, scale: Scale, top_px: int, bottom_px: int) -> PieceFrame:
        if self._shape.row_count:
            return self._shape.upright_frame(scale, top_px, bottom_px)
        return PieceFrame.of_rows(scale, top_px, bottom_px, self._width_px)

    def _measured(self, seen: Inspection, top_px: int, bottom_px: int, frame: PieceFrame) -> InspectedFace:
        in_order = sorted(self._tiles, key=lambda kept: kept.tile.core[1::-1])
        tiles = [kept for kept in in_order if kept.tile.core[1] < bottom_px]
        bands = {kept.tile.core[1::2] for kept in tiles}
        inspected_rows = sum(max(min(bottom, bottom_px) - max(top, top_px), 0) for top, bottom in bands)
        return InspectedFace(
            **vars(seen),
            length_mm=frame.length_mm,
            width_mm=frame.width_mm,
            bow_mm=frame.bow_mm,
            inspected_m2=inspected_rows / (bottom_px - top_px) * frame.length_mm * frame.width_mm / 1e6,
            defects=measure_all([each for each in seen.findings if each.box_px[1] >= top_px], frame, self._face),
            carried_defects=measure_all([each for each in seen.findings if each.box_px[1] < top_px], frame, self._face),
            sections=tuple(kept.section(frame) for kept in tiles if kept.picture),
        )


@dataclass(frozen=True)
class _KeptTile:
    tile: Tile
    picture: bytes = b""
    mask: bytes = b""

    def section(self, frame: PieceFrame) -> Section:
        (left, top, right, bottom), mm_per_px = self.tile.core, frame.axes.scale.across
        start_mm = (top - frame.leading_row_px()) * mm_per_px
        left_mm = (left - frame.left_px((top + bottom) / 2)) * mm_per_px
        return Section(start_mm, left_mm, mm_per_px, right - left, bottom - top, self.picture, left, self.mask)


def _keep(inspecting: Inspecting, tiles: list[_KeptTile], tile: Tile, rows: Rows, result: Inspection) -> None:
    if inspecting.encode:
        left, top, right, bottom = (at - tile.box[side % 2] for side, at in enumerate(tile.core))
        core = rows.cut(slice(top, bottom), slice(left, right))
        tiles.append(
            _KeptTile(tile, inspecting.encode(core.pixels), b"" if core.mask is None else pack_mask(core.mask))
        )
    else:
        tiles.append(_KeptTile(tile))
    if inspecting.show:
        inspecting.show(rows.pixels, result)
