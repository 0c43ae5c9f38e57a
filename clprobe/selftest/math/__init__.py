"""The `math` and `integers` suites: built-in functions, compared with exact references."""
