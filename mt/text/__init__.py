"""Text before and after the model: its ordinary form, and its sentences."""
