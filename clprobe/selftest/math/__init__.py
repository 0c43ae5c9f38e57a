"""The `math` and `integers` suites: built-in functions, held to exact references."""
