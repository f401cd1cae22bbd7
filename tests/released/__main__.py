import json

from pyseqlab.storage.model_file import FORMAT_VERSION
from tests.released import FOLDER, answers, train_all

folder = FOLDER / f"format-{FORMAT_VERSION}"
folder.mkdir()
for name, model in train_all().items():
    model.save(folder / f"{name}.model")
    expected = {"labels": model.labels_, "weights": model.n_weights_, "answers": answers(model)}
    (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
