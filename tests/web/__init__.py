"""Browser tests. This is a package so that its fixtures can have the package scope."""
