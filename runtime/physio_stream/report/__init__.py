"""Estimates as charts and figures for people: the printable report, and the page's history."""
