"""What the last release offered and stored must work with this checkout. Run `make upgrade-test`.

The files are named check_*.py, so that `make test` doesn't collect them: they need Git's history.
"""
