"""What the classes of a model spell."""
