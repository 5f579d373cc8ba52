import numpy as np
import pytest

import studio
from studio.document.running import Runner
from studio.errors import StudioError
from studio.surgery import diff, first_parting
from tests.surgery.diff.models import WEIGHTS, chain, disguised

X = np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)


def test_the_first_tensor_is_found_in_runs_that_fit_the_budget(monkeypatch):
    steps = "a:Neg", "b:Abs", "c:Neg", "m:MatMul", "d:Tanh", "e:Neg"
    new, _ = disguised(chain(*steps, weights=WEIGHTS * 2).network)
    asked, run = [], Runner.run

    def watched(self, snapshot, inputs, ports, *rest):
        asked.append(len(ports))
        return run(self, snapshot, inputs, ports, *rest)

    monkeypatch.setattr(Runner, "run", watched)
    trial = first_parting(diff(chain(*steps), new), {"x": X}, budget_bytes=4 * X.nbytes)
    assert (trial.parting.old_name, trial.agreeing) == ("m", 3)
    assert trial.parting.gap.largest == pytest.approx(np.abs(-np.abs(X) @ WEIGHTS).max())
    assert asked == [0, 2, 2, 2, 2]


def test_given_inputs_decide_and_a_new_last_layer_is_seen():
    found = diff(chain("a:Identity"), chain("a:Identity", "b:Relu"))
    assert first_parting(found, {"x": np.abs(X)}).parting is None
    assert first_parting(found, {"x": X}).parting.name == "b"


def test_a_nan_in_the_first_model_is_a_difference():
    trial = first_parting(diff(chain("a:Sqrt"), chain("a:Abs")), {"x": -np.ones_like(X)})
    assert trial.parting.gap.largest == np.inf


def test_random_tensors_are_left_out_with_a_note():
    steps = "a:Neg", "noise:RandomNormalLike"
    trial = first_parting(diff(chain(*steps), chain(*steps)))
    assert (trial.parting, trial.agreeing) == (None, 1)
    assert "'y' was not compared" in trial.notes[0]


def test_inputs_that_cannot_be_shared_are_refused():
    with pytest.raises(StudioError, match=r"second model.*'x'"):
        first_parting(diff(chain("a:Neg"), chain("a:Neg", shape=(3, 5))))


def test_a_recurrent_model_agrees_with_its_export_by_tensor_names(corpus, tmp_path):
    old = studio.open(corpus("cntk/real_slu_forward_v1_10").model)
    old.export(tmp_path / "slu.onnx")
    old.close()
    found = diff(old, studio.open(tmp_path / "slu.onnx"))
    assert found.by_tensor_names and "matched by name" in found.notes[0]
    trial = first_parting(found)
    assert trial.parting is None and trial.agreeing
