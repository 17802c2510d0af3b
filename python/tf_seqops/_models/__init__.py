"""The parts of `models.Transducer`."""
