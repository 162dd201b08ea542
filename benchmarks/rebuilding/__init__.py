"""The parts of rebuild.py: a reader for each publisher, and the writer of projects."""
