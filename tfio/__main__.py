"""`python -m tfio`."""

from tfio.cli import main

main()
