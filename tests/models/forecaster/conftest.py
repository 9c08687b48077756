import shutil

import pytest

from bacs.ml.parallel import Workers
from bacs.models.training import TrainOptions, train
from bacs.site.file import load_site
from bacs.store.opening import open_store
from tests.support.sites import load


@pytest.fixture(scope="module")
def trained_folder(training_case, tmp_path_factory):
    """A module's `training_case` fixture gives the site file, the history, and the end of the training."""
    text, rows, until = training_case
    folder = tmp_path_factory.mktemp("site")
    (folder / "bacs.toml").write_text(text)
    with open_store(load_site(folder)) as store:
        load(store, rows)
        train(store, TrainOptions("m", until=until), until, Workers(1))
    return folder


@pytest.fixture
def store(trained_folder, tmp_path):
    """A copy of the trained site."""
    shutil.copytree(trained_folder, tmp_path, dirs_exist_ok=True)
    with open_store(load_site(tmp_path)) as store:
        yield store
