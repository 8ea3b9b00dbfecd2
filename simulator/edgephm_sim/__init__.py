"""Simulated transformers and monitors, for trying edgephm without hardware."""
