"""One function per use case. HTTP, the command line and the Python API all call these."""
