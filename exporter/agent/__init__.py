"""Joins cgroups to pods, follows them over time, and publishes snapshots."""
