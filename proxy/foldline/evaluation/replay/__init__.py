"""Playing a recording through the real gateway, to see what it costs and keeps."""
