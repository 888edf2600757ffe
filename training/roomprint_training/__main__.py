"""Starts `roomprint-train`. Simulation processes import this module, so its imports are lazy."""

import sys


def main() -> None:
    """Run the command line, or exit with advice if the `train` extra is missing."""
    try:
        from roomprint_training import cli
    except ModuleNotFoundError as error:
        sys.exit(f"Training needs {error.name}. Install roomprint with its `train` extra.")
    cli.main()


if __name__ == "__main__":
    main()
