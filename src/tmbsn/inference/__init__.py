"""Files -> tiles -> engine -> files."""
