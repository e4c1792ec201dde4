from npubuild.report.html import critical_path


def test_a_failed_runs_report_keeps_log_text_as_text(ws):
    ws.recipe("""steps: [{name: a, run: "echo '<script> ftp://a:secret-pw@h virtual memory exhausted'; exit 1"}]""")
    ws.run("hello", status=1)
    report = ws.root / "logs/latest/report.html"
    page = report.read_text()
    assert all(part in page for part in ("Run failed", "&lt;script&gt;", "ran out of memory", "it has not run yet"))
    assert not any(part in page for part in ("<script", "secret-pw", "src=", "href="))
    report.unlink()
    ws.run("report")
    assert report.read_text() == page


def test_the_critical_path_follows_what_ended_last_through_steps_that_did_not_run():
    steps = {
        name: {"start": start, "seconds": seconds} for name, start, seconds in [("a", 0, 9), ("b", 0, 2), ("d", 9, 1)]
    }
    assert critical_path(steps, {"a": [], "b": [], "c": ["a"], "d": ["b", "c"]}) == ["a", "d"]
