"""All timings. They need Linux, two cores, and nothing else running."""
