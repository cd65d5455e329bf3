"""Failures that are the user's to fix. The command line prints them without a traceback."""


class UserError(Exception):
    """Something outside the specs is wrong. `fix` says what to do about it."""

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(f"{reason}\nhelp: {fix}" if fix else reason)
        self.reason = reason
        self.fix = fix


class Unavailable(UserError):
    """This machine cannot compile for, or simulate, the device. Tiers that need it are skipped."""
