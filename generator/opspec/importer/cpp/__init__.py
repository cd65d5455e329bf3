"""Translates C++ functions into statements of the rule language. translator.py says how."""
