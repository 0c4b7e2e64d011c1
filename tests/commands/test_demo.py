from blindside.cli import main
from blindside.commands import demo
from blindside.runner import lightning_cli
from tests.reporting.folders import Page
from tests.toys import read_csv


def test_the_demo_runs_every_stage_and_joins_the_results_also_on_a_rerun(clips, tmp_path, monkeypatch):
    run = lightning_cli.run_config

    def run_tiny(command, config):
        config |= {"data.val_limit": 16, "data.test_limit": 20, "data.workers": 0}
        config |= {"trainer.precision": "32-true"}
        config |= {"model.min_clean_accuracy": 0} if command == "test" else {"data.fraction": 0.1}
        if "model.text_encoder" in config:
            config["model.network.embedding_dim"] = 16
        run(command, config)

    monkeypatch.setattr(lightning_cli, "run_config", run_tiny)
    monkeypatch.setattr(demo, "EPOCHS", dict.fromkeys(demo.EPOCHS, 1))
    monkeypatch.setattr(demo, "VICTIMS", {"a": "timm:test_resnet", "b": "timm:test_convnext"})
    monkeypatch.setattr(demo, "CLIP", clips["resnet"])
    monkeypatch.setattr(demo, "TEXT_ENCODER", clips["vit"])

    main(["demo", "--out", str(tmp_path / "my demo")])

    rows = read_csv(tmp_path / "my demo" / "results.csv")
    # On each of three victims: MF-CLIP, CGNC's eight targets and the masked one; noise for all but the last.
    assert [sum(row["attack"] == attack for row in rows) for attack in ("generator", "noise")] == [30, 27]
    assert {(row["victim"].split("/")[-2], row["white_box"]) for row in rows} == {
        *(("a", "false"), ("b", "false"), ("surrogate", "true"))
    }
    assert {row["protocol"] for row in rows} == {"held-out"}
    assert len(read_csv(tmp_path / "my demo" / "predictions.csv")) == 57 * 20
    assert (tmp_path / "my demo" / "examples.png").is_file()
    assert rows[:3] == read_csv(tmp_path / "my demo" / "test-mfclip" / "results.csv")[:3]
    page = Page(tmp_path / "my demo" / "report.html")
    assert all(words in page.text for words in ("generator mfclip", "generator cgnc-masked", "t-SNE"))

    products = [tmp_path / "my demo" / name for name in ("results.csv", "predictions.csv", "report.html")]
    first = [path.read_bytes() for path in products]
    for path in products:
        path.unlink()
    main(["demo", "--out", str(tmp_path / "my demo")])
    assert [path.read_bytes() for path in products] == first
