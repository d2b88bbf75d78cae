"""The reference, generated from the definitions: names, JSON Schema, guide and examples."""
