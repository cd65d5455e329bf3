"""Checks the reference, the fake and the compiled C++ on the calls that are drawn."""
