"""The `memory` and `stress` suites, which judge the card and not its driver."""
