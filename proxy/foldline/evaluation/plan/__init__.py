"""Whether compacting pays, from a workload's shape alone."""
