from flawline.imaging.compiled import kernel


def test_a_kernel_runs_where_numba_has_no_place_for_its_cache():
    names = {}
    exec(compile("def twice(x): return 2 * x", "/no/such/folder/twice.py", "exec"), names)
    assert kernel(names["twice"])(4) == 8
