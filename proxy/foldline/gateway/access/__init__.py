"""Who is calling, under which policy, and to which upstream."""
