from typer.testing import CliRunner

from foldline.cli import app


def foldline(words, **options):
    """The command, in this process. An `InputError` is raised, not printed."""
    return CliRunner().invoke(app, words, catch_exceptions=False, **options)
