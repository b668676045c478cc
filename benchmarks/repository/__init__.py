"""Judges `recommend --write` from outside. It shares no code with `exporter.gitops`."""
