"""The edit distance, which the metrics and the tuning of a decoder use too."""
