"""Errors whose message is meant for the user, on one line."""


class LangidError(Exception):
    """Something the user can put right."""


class InputError(LangidError, ValueError):
    """Bad audio, settings or manifest."""


class ModelError(LangidError):
    """A model that cannot be fetched or loaded."""
