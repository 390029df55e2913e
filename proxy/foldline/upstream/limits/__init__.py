"""Finding how large a prompt each model takes."""
