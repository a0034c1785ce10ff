"""The paper's table: detection and false rate at each scale, before and after fusion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from flawline.methods.wavelet.fusion import Labels, fuse, raw_labels
from flawline.methods.wavelet.haar import SCALES
from flawline.methods.wavelet.inspector import WaveletInspector
from flawline.methods.wavelet.markov_tree import UNITS_PER_NAT
from flawline.methods.wavelet.roughness import surfaces
from flawline_tools.datasets import Sample
from flawline_tools.train.wavelet.pictures import Picture, block_shares, read_picture
from flawline_tools.train.wavelet.quantise import TreePair
from flawline_tools.train.wavelet.reference import exact_ratios


class Rates:
    """Shares of pictures and of blocks, by measure, stage (`raw` or `fused`) and scale.

    As in the paper, a defective picture is `detected` if any block on its defect is marked, and a clear one is
    `false` if any block at all is. `agreement` is with the labels of the floating-point trees.
    """

    def __init__(self, inspector: WaveletInspector, pairs: Sequence[TreePair]) -> None:
        self._inspector, self._pairs = inspector, pairs
        self._counts: dict[str, dict[str, np.ndarray]] = defaultdict(
            lambda: defaultdict(lambda: np.zeros((SCALES, 2), np.int64))
        )

    def add(self, sample: Sample) -> None:
        picture = read_picture(sample)
        segmenter, neighbours = self._inspector.segmenter, self._inspector.parameters.neighbours
        ratios, fused = self._inspector.segment(picture.grey)
        nats = exact_ratios(picture.grey, surfaces(picture.grey, segmenter.roughness_limits), self._pairs)
        # Rounding up keeps every comparison with a whole number as it is.
        exact = [np.ceil(scale * UNITS_PER_NAT).clip(-(2**30), 2**30).astype(np.int32) for scale in nats]
        stages = {
            "raw": (list(map(raw_labels, ratios)), list(map(raw_labels, exact))),
            "fused": (fused, fuse(exact, segmenter.needed, neighbours)),
        }
        for stage, (labels, references) in stages.items():
            for scale in range(SCALES):
                for measure, hits in _measures(sample, picture, scale, labels[scale], references[scale]):
                    self._counts[measure][stage][scale] += np.count_nonzero(hits), np.size(hits)

    def shares(self) -> dict[str, dict[str, list[float]]]:
        return {
            measure: {stage: (counts[:, 0] / counts[:, 1]).round(5).tolist() for stage, counts in stages.items()}
            for measure, stages in sorted(self._counts.items())
        }


def _measures(
    sample: Sample, picture: Picture, scale: int, labels: Labels, reference: Labels
) -> Iterator[tuple[str, np.ndarray | np.bool_]]:
    yield "agreement with floating point", labels == reference
    if sample.is_clear:
        yield "false: clear pictures", labels.any()
        yield "false: their blocks", labels
    elif picture.defect.any():
        on_defect = labels[block_shares(picture.defect, scale + 1) > 0]
        names = [label.name for label in sample.labels] or [sample.image_class or ""]
        yield "detected: all defective pictures", on_defect.any()
        yield f"detected: of which {max(names, key=names.count)}", on_defect.any()
        yield "detected: the defects' blocks", on_defect
