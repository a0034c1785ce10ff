import pytest

from flawline_tools.datasets import read_dataset
from tests.datasets.folders import write
from tests.datasets.layouts import WITH_CLASSES, WITHOUT_CLASSES, draw


@pytest.mark.parametrize("layout", WITH_CLASSES + WITHOUT_CLASSES)
def test_one_data_set_reads_back_the_same_from_each_layout(tmp_path, layout):
    kept = slice(0 if layout in WITH_CLASSES else 1, None)
    for seed in range(4):
        photos = draw(seed)
        folder = write(tmp_path / str(seed), layout(photos))
        for part in ("train", "val"):
            read = [
                (each.path.stem, each.is_clear, sorted((x.name, *map(round, x.box_px))[kept] for x in each.labels))
                for each in read_dataset(folder, part).samples
            ]
            drawn = [(p.stem, not p.boxes, sorted(box[kept] for box in p.boxes)) for p in photos if p.part == part]
            assert sorted(read) == drawn
