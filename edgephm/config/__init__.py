"""The settings: one module a section, and `loading` to read them."""
