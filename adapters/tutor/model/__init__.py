"""The tutor that asks a model."""
