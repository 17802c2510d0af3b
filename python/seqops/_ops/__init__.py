"""Each op's call and its gradient's wiring, written once for every framework."""
