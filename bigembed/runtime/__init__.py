"""Tasks, files and checkpoints: what makes a long job bounded and resumable. Knows no graphs."""
