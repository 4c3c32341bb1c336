"""`python -m fusiongaf`."""

from fusiongaf.cli import main

main()
