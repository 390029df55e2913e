"""What happened, for people: totals, conversations and their events. No decision depends on it."""
