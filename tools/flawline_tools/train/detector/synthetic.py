"""Paints defects that a data set lacks onto its real surfaces. Colours are B, G, R; lengths are in network pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawline.imaging.compiled import kernel
from flawline.imaging.noise import Field
from flawline.imaging.outlines import cropped
from flawline.types import Image
from flawline_tools.train.detector import shapes, textures
from flawline_tools.train.detector.scenes import BELT, SOUND, Classes, Scene

_SMALLEST_PIECE_PX = 24
_SLANT_PX = 7  # how far a piece may stick out of its rectangle
_NOTHING = np.zeros(3)


@dataclass(frozen=True)
class _Rim:
    """The silhouette is blurred over `width_px`, and a texture of deviation `ragged` frays that rim."""

    width_px: int = 1
    ragged: float = 0.0
    softness: float = 0.3  # the share of the rim over which the paint fades out


_PLAIN_RIM = _Rim()


@dataclass(frozen=True)
class _Canvas:
    """The piece that is painted on."""

    pixels: Image
    labels: Image
    silhouette: Image
    code: int
    span_px: float  # of the patch that will be cut
    random: np.random.Generator

    @property
    def surface(self) -> np.ndarray:
        return np.array(cv2.mean(self.pixels[::8])[:3])

    def size(self, least_px: float, most_px: float) -> float:
        """Any order of size is as likely as another, but for a lean to the large."""
        return least_px * (max(most_px, least_px) / least_px) ** (self.random.random() ** 0.7)

    def coat(
        self,
        colour: np.ndarray = _NOTHING,
        swing: np.ndarray = _NOTHING,
        through: np.ndarray = _NOTHING,
        bank: Callable[[], list[Field]] = textures.mottled,
        rim: _Rim = _PLAIN_RIM,
    ) -> None:
        """Inside the silhouette a pixel becomes `through` times itself, plus `colour`, plus `swing` times a texture."""
        rim_px = rim.width_px
        x, y, width, height = cv2.boundingRect(self.silhouette)
        part = np.s_[max(y - rim_px, 0) : y + height + rim_px, max(x - rim_px, 0) : x + width + rim_px]
        depth = cv2.blur(self.silhouette[part], (2 * rim_px + 1,) * 2)
        fray = textures.cut(
            (textures.streaky if bank is textures.streaky else textures.mottled)(), depth.shape, self.random
        )
        look = np.array([through, colour, swing], np.float32)
        texture = textures.cut(bank(), depth.shape, self.random)
        _blend(self.pixels[part], self.labels[part], self.code, depth, fray, rim.ragged, rim.softness, texture, look)


@kernel
def _blend(
    pixels: Image,
    labels: Image,
    code: int,
    depth: Image,
    fray: Field,
    ragged: float,
    softness: float,
    texture: Field,
    look: Field,
) -> None:
    for y in range(len(depth)):
        for x in range(depth.shape[1]):
            inside = depth[y, x] / 255
            cover = min((inside - 0.5 + ragged * fray[y, x] * 4 * inside * (1 - inside)) / softness + 0.5, 1.0)
            if cover <= 0 or labels[y, x] == BELT:
                continue
            if cover > 0.4:
                labels[y, x] = code
            for band in range(3):
                own = pixels[y, x, band]
                painted = min(max(own * look[0, band] + look[1, band] + look[2, band] * texture[y, x], 0.0), 255.0)
                pixels[y, x, band] = own + cover * (painted - own) + 0.5


def _foreign_matter(canvas: _Canvas, middle: np.ndarray) -> None:
    random, surface, kind = canvas.random, canvas.surface, canvas.random.random()
    if kind < 0.08:
        shapes.holes(canvas.silhouette, middle, random)
        canvas.coat(
            surface * random.uniform(0.03, 0.22) * random.uniform(0.8, 1.2, 3), surface * 0.01, rim=_Rim(softness=0.8)
        )
        return
    radius_px = canvas.size(6, 0.4 * canvas.span_px)
    dark = 0.08 <= kind < 0.3
    shapes.blob(canvas.silhouette, middle, max(radius_px, 22) if dark else radius_px, random)  # or it is a knot
    rim = _Rim(1 + int(radius_px * random.uniform(0, 0.35)), max(random.uniform(-0.15, 0.4), 0))
    bank = (textures.patterned, textures.mottled, textures.cloudy)[random.integers(3)]
    if kind < 0.16:  # black, like soot or a hole
        colour = random.uniform(0, 35) * random.uniform(0.7, 1.3, 3)
        canvas.coat(
            colour, np.full(3, random.uniform(0, 4)), np.full(3, random.uniform(0, 0.1)), rim=replace(rim, softness=0.1)
        )
    elif dark:  # rot, oil or a scorch, through which the grain may show
        tint = random.uniform(0.2, 0.58) * random.uniform(0.8, 1.1) ** np.array((2, 1, -0.5))
        opacity, swing = random.random(), surface * tint * random.uniform(0, 0.4)
        canvas.coat(
            surface * tint * opacity, swing, tint * (1 - opacity), rim=replace(rim, softness=random.uniform(0.1, 0.9))
        )
    elif kind < 0.42:  # a dye, or thin paint
        colour, opacity = _unlike(surface, 0.55, random), random.uniform(0.5, 0.8)
        canvas.coat(
            colour * opacity,
            colour * 0.03,
            np.full(3, 1 - opacity),
            rim=replace(rim, softness=random.uniform(0.1, 0.9)),
        )
    else:
        colour = _unlike(surface, 0.22, random)
        swing = (colour + 20 if random.random() < 0.6 else random.normal(0, 120, 3)) * 0.35 * random.random() ** 2
        canvas.coat(colour, swing, bank=bank, rim=replace(rim, softness=random.uniform(0.05, 0.3)))


def _unlike(surface: np.ndarray, least_gap: float, random: np.random.Generator) -> np.ndarray:
    """Any colour, a grey, or one near the surface's; but some band differs by this share of the surface's level."""
    while True:
        kind = random.random()
        if kind < 0.4:
            colour = random.uniform(0, 255, 3)
        elif kind < 0.7:
            colour = random.uniform(40, 290) * random.normal(1, 0.04, 3)
        else:
            colour = surface * random.normal(1, 0.2) + random.normal(0, 22, 3)
        colour = colour.clip(0, 255)
        if np.abs(colour - surface).max() > least_gap * min(surface.mean(), 160):
            return colour


def _wane(canvas: _Canvas, middle: np.ndarray) -> None:
    """The log's own round surface at an edge, with its bark or without; now and then a pocket of ingrown bark."""
    random, surface, width = canvas.random, canvas.surface, canvas.pixels.shape[1]
    pocket, barked = random.random() < 0.12, random.random() < 0.5
    width_px = canvas.size(8, min(0.4 * canvas.span_px, 0.45 * width))
    if pocket:
        shapes.lens(canvas.silhouette, middle, random.uniform(18, 50), random.uniform(60, 250), random)
    else:
        shapes.edge_band(canvas.silhouette, middle, width_px, random)
        middle[0] = width_px / 2 if middle[0] < width / 2 else width - width_px / 2
    rim = _Rim(int(random.integers(1, 6)), random.uniform(0, 0.35), random.uniform(0.1, 0.7))
    bank = (textures.streaky, textures.mottled, textures.cloudy)[random.choice(3, p=(0.45, 0.4, 0.15))]
    if not (pocket or barked):
        if random.random() < 0.5:  # the brown line of the inner bark
            canvas.coat(through=random.uniform(0.45, 0.9) * np.array((0.85, 0.9, 1)), rim=rim)
            cv2.erode(canvas.silhouette, np.ones((1, random.integers(3, 9)), np.uint8), canvas.silhouette)
        colour = _brown(surface * random.uniform(0.5, 0.95), random)
        canvas.coat(colour, colour * random.uniform(0.02, 0.14), bank=bank, rim=rim)
        flecks = textures.cut(textures.streaky(), canvas.labels.shape, random) > random.uniform(0, 3)
        canvas.silhouette[~flecks] = 0
    colour = _brown(surface * random.uniform(0.08, 0.65), random)
    canvas.coat(colour, (colour + 10) * random.uniform(0.08, 0.4), bank=bank, rim=rim)
    if not pocket:  # it curves away from the lamp
        from_edge = np.minimum(np.arange(width), np.arange(width)[::-1]) / width_px
        shade = 1 - random.uniform(0, 0.7) * (1 - from_edge).clip(0, 1) ** random.uniform(1, 3)
        rows, columns = np.nonzero(canvas.labels == canvas.code)
        canvas.pixels[rows, columns] = canvas.pixels[rows, columns] * shade[columns, None]


def _brown(colour: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As bright as `colour`, and anything from weathered grey to red."""
    warmth, redness = random.uniform(-0.05, 0.55), random.uniform(-0.04, 0.25)
    return colour.mean() * np.exp((-warmth, -redness * 0.7 + warmth * 0.15, warmth * 0.7 + redness * 0.5))


def _blue_stain(canvas: _Canvas, middle: np.ndarray) -> None:
    random, surface = canvas.random, canvas.surface
    width_px = canvas.size(14, 0.75 * canvas.span_px)
    if random.random() < 0.3:
        shapes.edge_band(canvas.silhouette, middle, 0.6 * width_px, random)
        middle[0] = 0 if middle[0] < canvas.pixels.shape[1] / 2 else canvas.pixels.shape[1]
    else:
        shapes.lens(canvas.silhouette, middle, width_px, width_px * random.uniform(1.3, 4) + 40, random)
    slate = surface.mean() * random.uniform(0.5, 0.85) * random.uniform(0.9, 1.22) ** np.array((1, 0.4, -1))
    tint = (slate / (surface + 1)) ** random.uniform(0.55, 1)
    opacity = random.uniform(0, 0.5)
    canvas.coat(
        surface * tint * opacity,
        surface * tint * random.uniform(0, 0.08),
        tint * (1 - opacity),
        textures.streaky,
        _Rim(2 + int(width_px * random.uniform(0.04, 0.25)), random.uniform(0.05, 0.4), random.uniform(0.3, 1)),
    )


def _split(canvas: _Canvas, middle: np.ndarray) -> None:
    """A crack that gapes."""
    random = canvas.random
    width_px = 2.5 * 15 ** random.random()
    shapes.lens(canvas.silhouette, middle, width_px, random.uniform(60, 400) + 8 * width_px, random)
    colour = canvas.surface.mean() * random.uniform(0.03, 0.25) * random.uniform(1, 1.25) ** np.array((-1, 0, 1))
    canvas.coat(colour, colour * 0.1, rim=_Rim(1, random.uniform(0, 0.2), 0.8))


PAINTERS: dict[str, tuple[str, Callable[[_Canvas, np.ndarray], None]]] = {
    "split": ("crack", _split),
    "blue_stain": ("blue_stain", _blue_stain),
    "wane": ("wane", _wane),
    "foreign_matter": ("unknown", _foreign_matter),
}
"""By their names in `recipe.Pasting`: the class, and the function, which may move the point that it is given."""


def paint(
    name: str, scene: Scene, classes: Classes, near: np.ndarray, span_px: float, random: np.random.Generator
) -> tuple[Scene, np.ndarray]:
    """Paints into the scene's own pixels. Gives it without the boxes now hidden, and the new defect's place."""
    label, painter = PAINTERS[name]
    left, top, right, bottom = scene.piece
    if min(right - left, bottom - top) < _SMALLEST_PIECE_PX:
        return scene, near
    corner = max(left - _SLANT_PX, 0), top
    piece = scene.part((*corner, min(right + _SLANT_PX, scene.size_px[0]), bottom))
    middle = np.clip(near - corner + random.normal(0, 0.3 * span_px, 2), 0, piece.size_px)
    before, code = scene.labels.copy(), classes.code(label)
    canvas = _Canvas(piece.pixels, piece.labels, np.zeros_like(piece.labels), code, span_px, random)
    painter(canvas, middle)
    if name == "blue_stain":  # defects show through it
        np.copyto(scene.labels, before, where=before != SOUND)
    xs, ys = ((scene.boxes[:, :2] + scene.boxes[:, 2:4]) / 2).astype(int).T
    boxes = scene.boxes[scene.labels[ys, xs] != code]
    if label in classes.thin and canvas.silhouette.any():
        box_px = cropped(canvas.silhouette > 0, *corner)[0]
        boxes = np.vstack([boxes, np.array((*box_px, classes.names.index(label)), np.float32)])
    return replace(scene, boxes=boxes), middle + corner


def paste_crop(scene: Scene, crop: Scene, near: np.ndarray, spans: np.ndarray, random: np.random.Generator) -> Scene:
    """Blends a defect's tight crop into the scene's own pixels, unless it would hide another defect or the belt."""
    # Sound surface is pasted too, or the network would learn to look for the seam.
    if (source := _free_place(scene, crop, near, spans, random)) and (
        decoy := _free_place(scene, crop, near, spans, random)
    ):
        _feather(decoy[0].pixels, source[0].pixels.copy())
    if not (place := _free_place(scene, crop, near, spans, random)):
        return scene
    ground, box = place
    _feather(ground.pixels, crop.pixels)
    ground.labels[:] = np.where(crop.labels == BELT, SOUND, crop.labels)
    return replace(scene, boxes=np.vstack([scene.boxes, np.array((*box, crop.boxes[0, 4]), np.float32)]))


def _free_place(
    scene: Scene, crop: Scene, near: np.ndarray, spans: np.ndarray, random: np.random.Generator
) -> tuple[Scene, tuple[int, int, int, int]] | None:
    left, top = (near + random.uniform(-0.4, 0.4, 2) * spans - np.divide(crop.size_px, 2)).astype(int).tolist()
    box = left, top, left + crop.size_px[0], top + crop.size_px[1]
    if min(left, top) < 0 or box[2] > scene.size_px[0] or box[3] > scene.size_px[1]:
        return None
    ground = scene.part(box)
    return None if ground.labels.any() else (ground, box)


def _feather(ground: Image, crop: Image) -> None:
    """The crop takes on the ground's colour, and fades out towards its rim."""
    rim = np.ones(crop.shape[:2], bool)
    rim[1:-1, 1:-1] = False
    gains = np.clip(np.median(ground[rim], axis=0) / (np.median(crop[rim], axis=0) + 1), 0.5, 1.7)
    rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5 for side in crop.shape[:2])
    cover = np.outer(*((steps / min(1 + len(steps) / 10, 6)).clip(0, 1) for steps in (rows, columns)))[..., None]
    ground[:] = np.minimum(crop * gains, 255) * cover + ground * (1 - cover)
