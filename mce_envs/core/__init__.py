"""Playing rounds. Start at `dynamics.py`: everything else implements it, or consumes its rounds."""
