import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from bacs.models import estimates, tracking
from bacs.models.version import active_version
from bacs.service.schedule import queue_due_jobs
from bacs.service.slot_steps import record_estimates
from bacs.store import jobs, versions
from tests.support.commands import ROOT, bacs
from tests.support.sites import DAY, HOUR, ROOM, T0, load, room_history

# room_t = 18 + 0.3·outdoor_t + 2·tanh(sun/300), which is how the test room behaves.
WEIGHTS = {
    "W1": [[0, 0.001, 0], [0, 0, 1]],
    "B1": [[0], [1]],
    "W2": [[3000, 2]],
    "b2": [[0]],
    "x_min": [0, -10, 0],
    "x_max": [24, 10, 600],
    "y_min": 17,
    "y_max": 19,
}


@pytest.fixture
def store(make_store):
    load(store := make_store(ROOM), room_history(4))
    return store


def imported(*options, fails=False, **changes):
    savemat("theirs.mat", {name: value for name, value in (WEIGHTS | changes).items() if value is not None})
    return bacs("versions", "import", "room", "theirs.mat", *options, fails=fails).err


def test_bare_matlab_weights_are_deployed_with_an_interval_from_the_sites_history(store):
    imported()
    (prediction,) = estimates.predictions(
        active_version(store, "room").document, [{"hour_of_day": 1, "outdoor_t": 5, "sun": 300}]
    )
    found = prediction.targets["room_t"]
    assert found.value == pytest.approx(19.5 + 2 * np.tanh(1), abs=1e-4)
    assert found.high - found.value == pytest.approx(1.75 * 0.05, rel=0.15)


def test_without_history_the_interval_must_be_given(make_store):
    store = make_store(ROOM)
    refusal = imported(fails=True)
    assert "--half-width" in refusal
    imported("--half-width", 0.4)
    assert active_version(store, "room").document.targets[0].half_width == 0.4
    bacs("versions", "report", "room", "report.html")
    assert "no history" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"W1": np.transpose(WEIGHTS["W1"])}, "W1 needs 3 columns"),
        ({"W2": [[1, 2], [3, 4]], "b2": [0, 0]}, "2 neurons for 1 targets"),
        ({"B1": None}, "needs a numeric B1"),
        ({"W1": "text"}, "needs a numeric W1"),
        ({"b2": np.nan}, "finite"),
        ({"x_min": [0, 0], "x_max": [1, 1]}, "2 and 2 values, for hour_of_day, outdoor_t, sun"),
        ({"x_max": [24, -10, 600]}, "range of outdoor_t is empty"),
        ({"x_names": np.array(["hour_of_day", "wind", "sun"], object)}, "needs wind"),
        ({"y_units": np.array(["degF"], object)}, "takes room_t in degF"),
        ({"activations": np.array(["relu"], object)}, "tanh"),
    ],
)
def test_weights_that_do_not_fit_are_refused(store, changes, message):
    refusal = imported(fails=True, **changes)
    assert message in refusal
    assert versions.created(store, "room") == {}


@pytest.mark.parametrize(
    ("name", "message"), [("m.mat", "not a MATLAB file"), ("m.json", "not a model"), ("m.txt", "must end in")]
)
def test_a_file_that_is_no_model_is_refused(store, name, message):
    Path(name).write_text("{ nonsense" * 50)
    refused = bacs("versions", "import", "room", name, fails=True)
    assert message in refused.err


def test_the_manuals_example_is_a_model(make_store):
    make_store(ROOM)
    Path("m.json").write_text(re.search(r"```json(.*?)```", (ROOT / "docs/model-files.md").read_text(), re.DOTALL)[1])
    result = bacs("versions", "import", "room", "m.json")
    assert "now active" in result.err


def test_a_trained_version_survives_both_formats_and_has_a_report(store):
    bacs("train", "room")
    original = active_version(store, "room").document
    rows = np.array([[12, 8, 200], [3, -20, 900]])
    for name in ("m.json", "m.mat"):
        bacs("versions", "export", "room", name, "--version", 1)
        bacs("versions", "import", "room", name, "--activate")
        assert np.array_equal(active_version(store, "room").document.equation(rows), original.equation(rows))
    m = loadmat("m.mat")
    scaled = (
        m["W2"] @ np.tanh(m["W1"] @ (2 * (rows.T - m["x_min"]) / (m["x_max"] - m["x_min"]) - 1) + m["B1"]) + m["b2"]
    )
    assert (scaled + 1) / 2 * (m["y_max"] - m["y_min"]) + m["y_min"] == pytest.approx(original.equation(rows).T)

    bacs("versions", "report", "room", "report.html", "--version", 1)
    page = Path("report.html").read_text("utf-8").split("<script>")[0]
    figures = [json.loads(text) for text in re.findall(r"data-figure='([^']+)'", page)]
    assert {trace.get("type") for figure in figures for trace in figure["data"]} >= {"box", "histogram", "bar"}
    assert next(f for f in figures if f["data"][0].get("type") == "bar")["data"][0]["y"][0] == "hour_of_day"
    for title in ("Gradient", "Damping, mu", "Validation checks", "Relative error of each slot", "Relative error, %"):
        assert f">{title}<" in page
    assert repr(original.layers[1].biases[0]) in page
    assert not re.search(r"(src|href)=", page)


def test_rolling_back_goes_further_each_time(store):
    for _ in range(3):
        imported("--activate")
    bacs("versions", "activate", "room", 1)
    for number in (3, 2, 1):
        bacs("versions", "rollback", "room")
        listed = json.loads(bacs("versions", "list", "room", "--json").out)
        assert [summary["version"] for summary in listed if summary["active"]] == [number]
    too_far = bacs("versions", "rollback", "room", fails=True)
    assert "by its number" in too_far.err
    unknown = bacs("versions", "activate", "room", 9, fails=True)
    assert "no version 9" in unknown.err


def test_a_model_whose_versions_are_only_saved_asks_for_an_activation(store, monkeypatch):
    monkeypatch.setenv("BACS_WORKERS", "1")
    bacs("train", "room", "--no-activate")
    refused = bacs("predict", "room", fails=True)
    assert "`bacs versions activate room 1`" in refused.err


def test_versions_are_compared_on_the_same_slots(store):
    imported()
    imported(b2=0.5)
    found = tracking.compare(store, "room", [1, 2], None)
    assert [errors["room_t"].bias for errors in found.errors.values()] == pytest.approx([0, 0.5], abs=0.01)
    printed = bacs("versions", "compare", "room", 1, 2)
    assert "+0.5" in printed.out.replace("+0.49", "+0.5")


def test_a_comparison_can_be_had_as_json(store):
    imported("--half-width", 0.1)
    imported("--half-width", 0.1, b2=[[1]])
    errors = json.loads(bacs("versions", "compare", "room", 1, 2, "--json").out)["errors"]
    assert [errors[number]["room_t"]["bias"] for number in "12"] == pytest.approx([0, 1], abs=0.02)


def test_drift_is_flagged_after_a_day_and_starts_a_training(store, monkeypatch):
    start = T0 + 4 * DAY
    monkeypatch.setattr("bacs.cli.versions.wall_clock", lambda: start)
    imported()
    later = room_history(5, start=start)
    load(store, later.assign(room_t=later["room_t"] + (later.index >= start + 2 * DAY)))

    def drifted(hours):
        now = start + hours * HOUR
        record_estimates(store, "room", start, now)
        queue_due_jobs(store, now)
        job = jobs.last(store, "train", "room")
        return tracking.live(store, active_version(store, "room"), now).drift, job and job.requested_by

    over_time = [drifted(hours) for hours in (48, 60, 75)]
    assert over_time == [(False, None), (False, None), (True, "drift")]
    monkeypatch.setattr("bacs.cli.versions.wall_clock", lambda: start + 75 * HOUR)
    (listed,) = json.loads(bacs("versions", "list", "room", "--json").out)
    assert listed["live"]["drift"]
    assert listed["live"]["targets"]["room_t"]["bias"] == pytest.approx(-27 / 48, abs=0.02)
    days = tracking.daily_errors(store, "room", start, start + 3 * DAY)
    assert [day.time for day in days] == list(pd.date_range(start, periods=3))
    assert [day.bias for day in days] == pytest.approx([0, 0, -1], abs=0.02)
