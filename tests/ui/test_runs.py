import os
import signal

import numpy as np
import pytest
from onnx import helper

from studio.document import Document
from studio.errors import StudioError
from studio.runtime.inputs import FileInput, RandomInput
from studio.ui import run_work
from tests.ui.tensors.bench import CONVOLVED, X, add_input, endless_model, onnx_model

pytest_plugins = ["tests.ui.tensors.bench"]


def run_errors(bench):
    return [item for item in bench.session.problems() if item.code == "run-failed"]


def start_endless(open_bench, tmp_path):
    bench = open_bench(endless_model(tmp_path))
    bench.runs.start()
    bench.qtbot.waitUntil(lambda: bench.runs.stage == "Running", timeout=30_000)
    return bench


def test_a_run_gives_inputs_inner_tensors_and_outputs(bench):
    bench.runs.start()
    assert bench.runs.running and bench.runs.result is None
    bench.settle()
    assert bench.events == ["finished"] and not bench.runs.running
    np.testing.assert_array_equal(bench.runs.value(bench.port("x")), X)
    np.testing.assert_allclose(bench.runs.value(bench.port("conv")), CONVOLVED, atol=1e-5)
    flat = np.maximum(CONVOLVED, 0).reshape(2, -1)
    np.testing.assert_allclose(bench.runs.value(bench.port("flat")), flat, atol=1e-5)


def test_edits_and_new_inputs_make_a_result_stale_but_moves_do_not(bench):
    bench.run()
    bench.session.edit("Move", lambda edit: edit.move("conv", (5, 5)))
    assert not bench.runs.stale
    bench.runs.set_source("x", RandomInput(1))
    assert bench.runs.stale
    bench.runs.start()
    bench.session.edit("Rename", lambda edit: edit.rename("relu", "renamed"))
    bench.settle()
    assert bench.runs.stale and bench.runs.has(bench.port("renamed"))


def test_a_second_start_replaces_the_first(bench):
    bench.runs.start()
    bench.runs.set_source("x", -X)
    bench.run()
    assert bench.events == ["finished"] and not bench.runs.stale
    np.testing.assert_allclose(bench.runs.value(bench.port("conv")), -CONVOLVED, atol=1e-5)


def test_a_source_follows_its_input_through_rename_and_undo(bench):
    bench.session.edit("Rename", lambda edit: edit.rename("x", "picture"))
    assert list(bench.runs.sources) == ["picture"]
    bench.session.edit("Delete", lambda edit: edit.remove_layer("picture"))
    assert bench.runs.sources == {}
    bench.document.undo()
    assert bench.runs.sources["picture"] is X
    with pytest.raises(StudioError, match="not an input"):
        bench.runs.set_source("conv", X)


def test_a_request_uses_the_inputs_of_the_run_not_the_file_as_it_is_now(
    bench, tmp_path, monkeypatch
):
    monkeypatch.setattr(run_work, "preview_ports", lambda *args, **options: [])
    np.save(tmp_path / "x.npy", X)
    bench.runs.set_source("x", FileInput(tmp_path / "x.npy"))
    assert not bench.runs.request(bench.port("conv"))
    bench.run()
    np.save(tmp_path / "x.npy", 0 * X)
    assert not bench.runs.has(bench.port("conv")) and bench.runs.request(bench.port("conv"))
    bench.settle()
    np.testing.assert_allclose(bench.runs.value(bench.port("conv")), CONVOLVED, atol=1e-5)
    bench.session.edit("Rename", lambda edit: edit.rename("flat", "row"))
    assert not bench.runs.request(bench.port("relu"))


def test_a_diagnosed_error_leaves_upstream_tensors_and_is_not_listed_twice(bench):
    bench.session.edit("Break", lambda edit: edit.set_attribute("flat", "axis", 9))
    bench.run()
    finished, error = bench.events
    assert finished == "finished" and error.layer == bench.port("flat").layer
    assert bench.runs.has(bench.port("relu")) and not run_errors(bench)
    assert "'flat'" in bench.runs.failure(bench.port("flat"))


def test_an_unknown_op_leaves_upstream_tensors(open_bench, tmp_path):
    nodes = [
        helper.make_node("Neg", ["x"], ["a"], "neg"),
        helper.make_node("Mystery", ["a"], ["y"], "odd", domain="custom"),
    ]
    bench = open_bench(Document.open(onnx_model(tmp_path, nodes, {})))
    bench.runs.set_source("x", [1.0, -2.0])
    bench.run()
    assert bench.runs.value(bench.port("neg")).tolist() == [-1, 2]
    assert "Mystery" in str(bench.events[1]) and "Mystery" in bench.runs.failure(bench.port("odd"))


def test_a_runtime_error_lands_on_its_layer_and_a_success_clears_it(open_bench, tmp_path):
    nodes = [
        helper.make_node("Cast", ["x"], ["at"], "cast", to=7),
        helper.make_node("Gather", ["table", "at"], ["y"], "pick"),
    ]
    bench = open_bench(Document.open(onnx_model(tmp_path, nodes, {"table": np.float32([5, 6])})))
    np.save(path := tmp_path / "x.npy", np.float32([0, 7]))
    bench.runs.set_source("x", FileInput(path))
    bench.run()
    assert [item.layer for item in run_errors(bench)] == [bench.port("pick").layer]
    assert bench.runs.value(bench.port("cast")).tolist() == [0, 7]

    np.save(path, np.float32([1, 0]))
    bench.run()
    assert not run_errors(bench) and bench.runs.failure(bench.port("pick")) is None
    assert bench.runs.value(bench.port("pick")).tolist() == [6, 5]


def test_the_failure_of_an_older_model_marks_nothing(bench):
    bench.runs.set_source("x", np.zeros(3))
    bench.runs.start()
    bench.session.edit("Rename", lambda edit: edit.rename("relu", "renamed"))
    bench.settle()
    assert "shape" in str(bench.events[0]) and not run_errors(bench)
    assert bench.runs.failure(bench.port("conv")) is None


def test_a_network_without_outputs_runs_what_it_has(open_bench):
    bench = open_bench(Document.new())
    bench.run()
    assert "nothing to run" in str(bench.events.pop())
    bench.session.edit(
        "Add", lambda edit: edit.add_layer("Neg", "neg", inputs=[add_input(edit, "x", (2,))])
    )
    bench.runs.set_source("x", [1.0, 2.0])
    bench.run()
    assert bench.events == ["finished"]
    assert bench.runs.value(bench.port("neg")).tolist() == [-1, -2]


def test_cancelling_ends_a_long_run_and_its_worker(open_bench, tmp_path):
    bench = start_endless(open_bench, tmp_path)
    assert bench.runs.cancel() and not bench.runs.running and not bench.runs.cancel()
    bench.settle()
    assert bench.events == ["cancelled"] and not run_errors(bench)
    assert bench.document.runner.worker.pid is None


def test_after_the_worker_dies_the_next_run_starts_another(open_bench, tmp_path):
    bench = start_endless(open_bench, tmp_path)
    os.kill(bench.document.runner.worker.pid, signal.SIGKILL)
    bench.settle()
    assert "stopped unexpectedly" in str(bench.events.pop()) and run_errors(bench)
    assert not bench.document.modified

    bench.session.edit("Shorten", lambda edit: edit.set_attribute("trips", "value", np.int64(1)))
    bench.runs.set_source("x", [1.0, 2.0])
    bench.run()
    np.testing.assert_allclose(bench.runs.value(bench.port("loop")), np.sin([1, 2]), rtol=1e-6)
