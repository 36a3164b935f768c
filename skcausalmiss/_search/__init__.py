"""Searches for an order or a graph."""
