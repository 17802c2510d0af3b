"""N-gram language models, and their files."""
