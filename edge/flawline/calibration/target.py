"""The printable target: a grid of dots, and a line by which to measure what the printer made of it."""

import io

import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from flawline.hardware.targets import RULER_PITCHES, TARGET_PITCH_MM

_DOTS_PER_INCH = 600
_PX_PER_MM = _DOTS_PER_INCH / 25.4
_PAGE_MM = (279, 210)  # fits both A4 and Letter
_GRID_MM = (255, 170)
_MARGIN_MM = 12


def draw_target(pitch_mm: float = TARGET_PITCH_MM) -> PIL.Image.Image:
    page = PIL.Image.new("1", (round(_PAGE_MM[0] * _PX_PER_MM), round(_PAGE_MM[1] * _PX_PER_MM)), 1)
    pen = PIL.ImageDraw.Draw(page)

    def box(left: float, top: float, width: float, height: float) -> tuple[int, int, int, int]:
        x, y = round((_MARGIN_MM + left) * _PX_PER_MM), round((_MARGIN_MM + top) * _PX_PER_MM)
        return x, y, x + round(width * _PX_PER_MM) - 1, y + round(height * _PX_PER_MM) - 1

    for row in range(int(_GRID_MM[1] / pitch_mm)):
        for column in range(int(_GRID_MM[0] / pitch_mm)):
            pen.ellipse(box((column + 0.25) * pitch_mm, (row + 0.25) * pitch_mm, pitch_mm / 2, pitch_mm / 2), 0)
    ruler_mm, ruler_top_mm = RULER_PITCHES * pitch_mm, _GRID_MM[1] + 7
    pen.rectangle(box(0, ruler_top_mm, ruler_mm, 1), 0)
    words = f"flawline calibration target. Measure the line above from end to end: about {ruler_mm:g} mm."
    pen.text(box(0, ruler_top_mm + 3, 1, 1)[:2], words, 0, PIL.ImageFont.load_default(3.5 * _PX_PER_MM))
    return page


def target_pdf(pitch_mm: float = TARGET_PITCH_MM) -> bytes:
    content = io.BytesIO()
    draw_target(pitch_mm).save(content, "PDF", resolution=_DOTS_PER_INCH, creationDate=None, modDate=None)
    return content.getvalue()
