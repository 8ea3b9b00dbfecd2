"""What edgephm publishes and stores. The JSON Schemas are generated from these types."""
