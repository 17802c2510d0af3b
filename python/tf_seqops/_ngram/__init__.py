"""Language models that a SavedModel can store."""
