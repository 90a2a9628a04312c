"""Figures and the HTML dossier."""
