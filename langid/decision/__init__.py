"""From one call's audio to its result. Only `profile` reads a file."""
