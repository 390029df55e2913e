"""The parts of recall that hold state: search indexes and vectors."""
