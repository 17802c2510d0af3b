"""The text decoder: its settings, its tables, and its calls on NumPy arrays."""
