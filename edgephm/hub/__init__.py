"""The central service for a fleet: a Django project. Call `project.open_hub` before importing anything with models."""
