"""One request's way from the client to the upstream and back, and the side calls that it starts."""
