"""The public home of `ModelTutor`, apart from the package's root because it needs an extra."""

from .model.tutor import ModelTutor

__all__ = ["ModelTutor"]
