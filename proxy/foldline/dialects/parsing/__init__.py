"""From a request's bytes to a `Request`, parsing only what is new."""
