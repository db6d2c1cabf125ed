"""The Python API: `TutorLog`, `AsyncTutorLog` and `Turn`."""
