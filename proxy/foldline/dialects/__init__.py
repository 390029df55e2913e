"""Wire formats. Everything that differs between the APIs is here, behind `Dialect`."""
