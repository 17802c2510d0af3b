"""Times the public functions on a GPU, by the clock, through each framework."""
