import json

from echokeyframe.benchmark.samples import FORMATS


def test_the_benchmark_reports_a_ratio_for_each_model_and_format(command, tmp_path):
    status, printed = command(
        "benchmark", "--quick", "--only", "models", "formats", "--output", tmp_path / "times.json"
    )
    rows = json.loads((tmp_path / "times.json").read_text())
    assert status == 0
    assert [row["case"].split(",")[0] for row in rows] == ["compact", "frameone", "lmp", *FORMATS]
    assert all(row["ratio"] == row["baseline_value"] / row["value"] and row["case"] in printed for row in rows)
