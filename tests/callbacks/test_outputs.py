import time
from pathlib import Path

from lightning import Callback

from tests import toys
from tests.commands.test_resuming import TINY_VICTIM, on_two_nodes


class SlowFirstRank(Callback):
    def on_fit_end(self, trainer, pl_module):
        if trainer.is_global_zero:
            time.sleep(2)

    def teardown(self, trainer, pl_module, stage):
        assert Path(trainer.default_root_dir, "weights.safetensors").is_file()


def test_no_rank_exits_before_the_weights_are_written(images, tmp_path):
    options = TINY_VICTIM | {"trainer.max_epochs": 1, "trainer.callbacks": [f"{__name__}.SlowFirstRank"]}
    assert on_two_nodes(toys.arguments("fit", "recipes/victim", images, tmp_path, options))[0] == [0, 0]
