"""The tutor that drills from a deck."""
