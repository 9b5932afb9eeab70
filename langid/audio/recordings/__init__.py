"""Recordings as call loggers leave them. `langid.audio.files` is the way in."""
