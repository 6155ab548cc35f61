import click

from connect import __version__


@click.command()
def version() -> None:
    """Print the version."""
    click.echo(f"connect {__version__}")
