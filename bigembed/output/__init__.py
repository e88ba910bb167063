"""Putting results in place, as stores or as files in other tools' formats."""
