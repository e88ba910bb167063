"""Programs that help to develop bigembed. They are not installed with it."""
