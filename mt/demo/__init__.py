"""The Gradio page: what it offers, its tabs, and the server around it."""
