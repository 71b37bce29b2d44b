"""Sentences and tables as plain text and as HTML. Only the templates write markup, and they escape all text."""
