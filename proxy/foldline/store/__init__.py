"""State that outlives a request and is shared between replicas: SQLite or Redis, behind `Store`."""
