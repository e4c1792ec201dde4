"""Progress never goes backwards, and the time left comes from an earlier run or from the rate."""

import pytest

from npubuild.engine.reasons import NOT_RUN_YET
from npubuild.report import text
from npubuild.report.progress import Progress


def started(tmp_path):
    progress = Progress(tmp_path / "timings.json")
    progress({"event": "start", "step": "s", "reasons": [NOT_RUN_YET], "jobs": 2, "time": 1000})

    def tell(time, **event):
        progress({"event": "progress", "step": "s", "time": 1000 + time, **event})
        return next(iter(progress.activities(1000 + time)), None)

    return tell


def test_progress_never_goes_backwards(tmp_path):
    tell = started(tmp_path)
    assert [tell(1, done=percent, total=100, unit="%")["done"] for percent in (40, 0, 41)] == [40, 40, 41]
    tell(2, stage="compile")
    counts = [tell(3, done=done, total=total, unit="files") for done, total in ((6, 10), (0, 4), (1, 4))]
    assert [(each["done"], each["total"]) for each in counts] == [(6, 10), (6, 10), (7, 10)]


def test_a_second_batch_of_files_is_added_to_the_count(tmp_path):
    tell = started(tmp_path)
    counts = [tell(1, done=done, total=total, unit="files") for done, total in ((9, 9), (0, 100), (30, 100))]
    assert [(each["done"], each["total"]) for each in counts] == [(9, 9), (9, 109), (39, 109)]


def test_the_time_left(tmp_path):
    tell = started(tmp_path)
    assert tell(0, stage="generate")["seconds_left"] is None
    tell(30, stage="compile")
    assert tell(50, done=10, total=100, unit="files")["seconds_left"] == 180
    tell(230, stage="link")
    tell(240, event="end", verdict="done", seconds=240)

    tell = started(tmp_path)
    assert tell(0, stage="generate")["seconds_left"] == 240
    tell(30, stage="compile")
    assert tell(31, done=0, total=50, unit="files")["seconds_left"] == 110
    assert tell(55, done=25, total=50, unit="files")["seconds_left"] == pytest.approx(35)


def test_a_steps_own_estimate_wins_over_earlier_runs(tmp_path):
    for _ in range(2):
        tell = started(tmp_path)
        assert tell(0, stage="generate")["seconds_left"] is None
        tell(30, stage="compile")
        assert tell(400, done=2, total=1000, unit="files", seconds_left=None)["seconds_left"] is None
        assert tell(900, done=200, total=1000, unit="files", seconds_left=2000)["seconds_left"] == 2000
        tell(3000, event="end", verdict="done", seconds=3000)


def test_no_time_is_shown_while_only_the_slowest_files_are_done(tmp_path):
    tell = started(tmp_path)
    tell(0, stage="compile")
    tell(0, done=0, total=1000, unit="files", share=0)
    assert tell(750, done=5, total=1000, unit="files", share=0.04)["seconds_left"] is None
    for done in range(6, 201):
        shown = tell(750 + 3 * (done - 5), done=done, total=1000, unit="files", share=0.2 + done * 0.0008)
    assert shown["seconds_left"] == pytest.approx(800 * 3)


def test_the_bar_is_weighed_by_cost_and_names_what_runs(tmp_path):
    tell = started(tmp_path)
    tell(0, stage="compile")
    tell(1, working_on=["torchair", "Register.cpp"])
    line = text.activity(tell(700, done=4, total=1329, unit="files", share=0.12))
    assert "compile 4/1329 files (12% of the work)" in line
    assert line.endswith("(torchair, Register.cpp)")


def test_a_burst_of_other_work_does_not_double_the_time_left(tmp_path):
    tell, now = started(tmp_path), 0
    tell(0, stage="compile")
    for done in range(1, 661):
        now += 1.5 if done <= 600 else 4
        shown = tell(now, done=done, total=1200, unit="files", share=done / 1200)
    assert 540 * 1.5 < shown["seconds_left"] < 540 * 3


def test_each_download_has_a_bar_of_its_own(tmp_path):
    tell = started(tmp_path)
    tell(1, done=500, total=500, unit="B")
    shown = tell(2, done=10, total=9000, unit="B")
    assert (shown["done"], shown["total"]) == (10, 9000)
