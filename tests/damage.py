"""Model files whose checksums hold, but whose contents do not add up."""

from pyseqlab.storage.model_file import read_model, write_model


def save_changed(model, path, name, change):
    """Save a model with `change` applied to one of its arrays or header entries."""
    model.save(path)
    archive = read_model(path)
    holder = archive.arrays if name in archive.arrays else archive.header
    holder[name] = change(holder[name])
    write_model(path, archive)
