"""Models on disk: our model file, and CRFsuite's."""
