"""The project's settings that a generated package needs. A package has its own values in place of this file."""

NAMESPACE = "opspec"
MOVED: list[str] | None = None
LIBRARY = ""
