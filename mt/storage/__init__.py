"""Model folders: finding, loading and saving them, their cards, and import and export."""
