import runpy

import numpy as np
import pytest

from flawline.imaging.compiled import kernel


def test_a_kernel_runs_where_numba_has_no_place_for_its_cache():
    names = {}
    exec(compile("def twice(x): return 2 * x", "/no/such/folder/twice.py", "exec"), names)
    assert kernel(names["twice"])(4) == 8


def test_the_cache_follows_callees_and_constants_of_other_files(tmp_path):
    (tmp_path / "caller.py").write_text("@kernel\ndef caller(x): return callee(x) + OFFSET")

    def start(factor, offset):
        (tmp_path / "callee.py").write_text(f"@kernel\ndef callee(x): return {factor} * x")
        names = runpy.run_path(str(tmp_path / "callee.py"), {"kernel": kernel, "OFFSET": offset}, __name__)
        caller = runpy.run_path(str(tmp_path / "caller.py"), names, __name__)["caller"]
        return caller(10), bool(caller.stats.cache_hits)

    assert [start(2, 0), start(2, 0), start(3, 0), start(3, 1)] == [(20, False), (20, True), (30, False), (31, False)]


def test_a_callee_is_compiled_once_for_all_constants_and_can_still_raise_and_be_called_from_python():
    @kernel
    def blank(size):
        return np.zeros(size)

    @kernel
    def total(size):
        return len(blank(1)) + len(blank(2)) + len(blank(size))

    assert total(4) == 7 and len(blank._callee.signatures) == 1
    assert blank(2).tolist() == [0, 0]
    with pytest.raises(ValueError, match="negative"):
        total(-1)
