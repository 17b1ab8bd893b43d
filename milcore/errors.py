"""The one error that users are meant to see."""


class MilcoreError(Exception):
    """Bad input or a missing resource. The message names the file, the place and the cure.

    The command line prints it without a traceback, and the app shows it as plain text.
    """
