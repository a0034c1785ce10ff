import numpy as np

from flawline.imaging.masks import paint_mask
from flawline.methods.detector.cells import CLASSES, FIT, OUTLINE, PRESENCE, SIDE_GROWTH, SIDE_PX, SIDES
from flawline.methods.detector.decoding import Decoder

NAMES = ["texture", "streak", "crack", "wane"]
DECODE = Decoder(NAMES, areas=["crack", "wane"], outlined=["streak"])


def cells_for(*proposals, outline=None, side_px=320):
    """Each proposal is a box, its class and its fit's logit, given by the cell in its middle."""
    cells = np.zeros((side_px // 8, side_px // 8, CLASSES.start + len(NAMES)), np.float32)
    cells[..., FIT] = cells[..., PRESENCE] = cells[..., OUTLINE] = -8
    for (left, top, right, bottom), kind, fit in proposals:
        row, column = (top + bottom) // 16, (left + right) // 16
        x, y, cell = 8 * column + 4, 8 * row + 4, cells[row, column]
        cell[SIDES] = np.log(np.array([x - left, y - top, right - x, bottom - y]) / SIDE_PX) / SIDE_GROWTH
        cell[FIT], cell[PRESENCE], cell[CLASSES.start + kind] = fit, 8, 5
    if outline is not None:
        parts = outline[::2, ::2].reshape(len(cells), 4, -1, 4).transpose(0, 2, 1, 3)
        cells[..., OUTLINE] = np.where(parts.reshape(*cells.shape[:2], 16), 4, -4)
    return cells


def found(cells, size_px=(320, 320), threshold=0.5):
    return DECODE(cells, threshold, size_px)[0]


def test_overlapping_boxes_stand_but_a_repeat_does_not():
    first, second, repeat = (10, 10, 150, 90), (100, 60, 260, 160), (30, 10, 180, 100)
    findings = found(cells_for((first, 0, 3), (second, 0, 2), (repeat, 0, 1)))
    assert [finding.box_px for finding in findings] == [first, second]
    assert all(finding.label == "texture" and finding.mask.all() for finding in findings)


def test_a_poor_box_is_reported_alone_but_not_beside_a_good_one():
    poor, near, far = ((10, 10, 60, 60), 0, -1.5), ((70, 10, 120, 60), 0, 3), ((250, 250, 300, 300), 0, 3)
    assert len(found(cells_for(poor, far))) == 2
    assert [finding.box_px for finding in found(cells_for(poor, near))] == [near[0]]


def test_an_outline_follows_its_shape_out_of_the_box_and_leaves_other_shapes():
    streak = np.zeros((320, 320), bool)
    streak[40:140, 50:58] = True
    other = np.roll(streak, 30, axis=1)
    (finding,) = found(cells_for(((44, 36, 66, 110), 1, 3), outline=streak | other))
    assert finding.box_px == (44, 36, 66, 140)
    assert (paint_mask([finding], 320, 320) ^ streak).sum() <= 4


def test_a_shape_in_two_boxes_counts_once():
    streak = np.zeros((320, 320), bool)
    streak[20:200, 50:58] = True
    findings = found(cells_for(((44, 16, 66, 120), 1, 3), ((44, 100, 66, 204), 1, 2), outline=streak))
    assert len(findings) == 2
    assert abs(sum(finding.area_px for finding in findings) - streak.sum()) <= 8


def with_area(cells, shape, name, presence=4):
    parts = shape[::2, ::2].reshape(len(cells), 4, -1, 4).transpose(0, 2, 1, 3).reshape(*cells.shape[:2], 16)
    own = parts.any(axis=2)
    cells[own, PRESENCE], cells[own, OUTLINE] = presence, np.where(parts[own], 4, -4)
    cells[own, CLASSES.start + NAMES.index(name)] = 6
    return cells


def rectangle(left, top, right, bottom):
    shape = np.zeros((320, 320), bool)
    shape[top:bottom, left:right] = True
    return shape


def test_an_area_as_wide_as_the_picture_is_one_finding_named_by_most_of_it():
    cells = with_area(cells_for(), rectangle(0, 42, 320, 240), "wane")
    (finding,) = found(with_area(cells, rectangle(0, 240, 320, 270), "crack", presence=8))
    assert (finding.label, finding.box_px) == ("wane", (0, 42, 320, 270))
    assert finding.mask.all()


def test_a_crack_that_runs_from_a_knot_is_no_part_of_its_outline():
    knot, crack = rectangle(40, 40, 72, 80), rectangle(52, 80, 56, 300)
    findings = found(with_area(cells_for(((40, 40, 72, 80), 1, 3), outline=knot), crack, "crack"))
    assert {f.label: f.box_px for f in findings} == {"crack": (52, 80, 56, 300), "streak": (40, 40, 72, 80)}


def test_a_knots_dark_rim_is_not_reported_again_and_a_faint_area_only_raises_the_score():
    cells = with_area(cells_for(((40, 40, 100, 100), 0, 3)), rectangle(42, 42, 48, 90), "crack")
    assert [finding.label for finding in found(cells)] == ["texture"]
    findings, score = DECODE(with_area(cells_for(), rectangle(8, 8, 24, 40), "wane", -0.5), 0.5, (320, 320))
    assert (findings, round(score, 2)) == ([], 0.38)


def test_a_box_on_what_is_mostly_a_surer_area_is_dropped():
    cells = with_area(cells_for(((40, 40, 64, 64), 0, -1)), rectangle(40, 40, 48, 64), "wane", presence=6)
    assert [finding.label for finding in found(cells)] == ["wane"]


def test_any_cells_give_findings_inside_the_picture_with_masks_that_fit():
    random = np.random.default_rng(0)
    for width, height in random.integers(1, 90, (60, 2)).tolist():
        shape = -(-height // 8), -(-width // 8), CLASSES.start + len(NAMES)
        for finding in found(random.uniform(-11, 14.5, shape).astype(np.float32), (width, height), 0.01):
            left, top, right, bottom = finding.box_px
            assert 0 <= left < right <= width
            assert 0 <= top < bottom <= height
            assert finding.mask.shape == (bottom - top, right - left)
            assert finding.mask.any()


def test_touching_cracks_are_told_apart_by_the_extents_that_their_cells_propose():
    cracks = [(40, 16, 48, 120), (48, 80, 56, 280)]
    cells = cells_for()
    for left, top, _, bottom in cracks:
        for y in range(top + 4, bottom, 8):
            cell = cells[y // 8, left // 8]
            cell[SIDES] = np.log(np.array([8, y - top + 4, 8, bottom - y + 4]) / SIDE_PX) / SIDE_GROWTH
            cell[PRESENCE], cell[OUTLINE], cell[CLASSES.start + NAMES.index("crack")] = 4, 4, 5
    assert [finding.box_px for finding in found(cells.copy())] == [(40, 16, 56, 280)]
    apart, _ = Decoder(NAMES, ["crack", "wane"], [], thin=["crack"])(cells, 0.5, (320, 320))
    assert [finding.box_px for finding in apart] == cracks
