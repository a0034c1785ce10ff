import pytest
from click.testing import CliRunner

from flawline.cli.main import main


def test_bench_counts_the_work_and_the_limits_of_both_cameras(tmp_path, spot_model, monkeypatch):
    """A frame takes 2 ms, and each of its rows 0.01 ms more."""
    monkeypatch.setattr("flawline.cli.capacity._frame_time", lambda _, step, __: (1000 * step, 0.002 + 0.01 * step))
    for name, rows, exposure_us in (("top", 400, 100), ("underside", 200, 200)):
        (tmp_path / name).mkdir()
        text = f"size_px: [400, {rows}]\nmm_per_px: 0.25\ncontrols: {{exposure_us: {exposure_us}}}"
        (tmp_path / name / "profile.yaml").write_text(text)

    def limits_m_s(text):
        (tmp_path / "station.yaml").write_text(f"camera: {{kind: usb}}\n{text}")
        lines = CliRunner().invoke(main, ["bench", str(tmp_path / "station.yaml")]).stdout.splitlines()
        return [float(line.split()[0]) for line in lines[1:-1]]

    processor, frame_rate, blur = limits_m_s(f"products: {{a: {{model: {spot_model}, profile: top}}}}")
    assert (processor, blur) == (18.5, 2.5)
    assert limits_m_s(
        "back_camera: {kind: usb, device: other}\nbelt: {between_cameras_mm: 400}\n"
        f"products: {{a: {{model: {spot_model}, profile: top, back: {{profile: underside}}}}}}"
    ) == pytest.approx([8.5, frame_rate / 2, 1.25], abs=0.01)
