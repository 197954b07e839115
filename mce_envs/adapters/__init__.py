"""One thin file per library. They change formats, and leave the rules to a `Dynamics`."""
