import pytest
from PIL import Image

from tests import toys
from tests.commands.test_resuming import STOPPABLE, stopped
from tests.wandb_files import launches


def test_the_stages_of_an_experiment_reach_one_offline_group(images, victim, tmp_path, monkeypatch):
    options = toys.TINY_CGNC | {"model.surrogate": victim, "model.network.condition": "one-hot"}
    options |= STOPPABLE | {"trainer.max_epochs": 3, "trainer.log_every_n_steps": 1}

    def fit():
        return toys.fit("cgnc trainer/wandb", images, tmp_path / "fit", options)

    stopped(monkeypatch, fit, "TERM 0 8")
    weights = fit()
    rows = toys.score(
        "generator trainer/wandb", images, tmp_path / "test", [victim], {"model.generator": weights}
    )

    (first, second), (test,) = launches(tmp_path / "fit"), launches(tmp_path / "test")
    assert first.run.run_id == second.run.run_id != test.run.run_id
    assert first.run.run_group == second.run.run_group == test.run.run_group != ""
    assert (second.run.job_type, test.run.job_type) == ("GeneratorTraining", "Evaluation")
    assert [launch.of("exit")[0].exit_code for launch in (first, second)] == [1, 0]
    assert second.config["data"]["batch_size"] == 8
    assert len(first.history("train/loss") + second.history("train/loss")) == pytest.approx(18, abs=1)
    assert len(second.history("val/targeted_success/2")) == 2
    assert second.artefact("model")["weights.safetensors"].read_bytes() == weights.read_bytes()

    ((preview,),) = test.history("examples|filenames")
    assert (
        Image.open(test.folder / "files" / preview).tobytes()
        == Image.open(tmp_path / "test" / "examples.png").tobytes()
    )
    for name in ("results", "per_target"):
        logged = [(row["target_name"], row["targeted_success"]) for row in test.table(name)]
        assert logged == [(row["target_name"], float(row["targeted_success"])) for row in rows]
    assert test.artefact("results").keys() == {"results.csv", "predictions.csv"}
