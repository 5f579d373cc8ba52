from studio.runtime.profiling import outermost_seconds


def test_a_loops_body_does_not_count_twice_and_the_best_run_counts():
    spans = [("body", 2, 3), ("loop", 0, 10), ("next", 10, 4), ("loop", 20, 8), ("next", 30, 5)]
    events = [{"name": f"{name}_kernel_time", "ts": ts, "dur": dur} for name, ts, dur in spans]
    events.append({"name": "model_run", "ts": 0, "dur": 99})
    assert outermost_seconds(events) == {"loop": 8e-6, "next": 4e-6}
