"""Figures and pages for results. Importing any module here imports Matplotlib."""
