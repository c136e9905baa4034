"""Argument parsing and printing."""

import click

# Kedro requires `cli` of a package with this name. Trajecta adds no commands to `kedro`.
cli = click.Group("trajecta")
