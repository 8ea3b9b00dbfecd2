"""The pages, API and metrics of the hub."""
