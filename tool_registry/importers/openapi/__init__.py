"""Tools from an OpenAPI 2.0, 3.0 or 3.1 document."""
