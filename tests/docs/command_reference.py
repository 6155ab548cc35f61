"""Prints docs/commands.md."""

import click

from connect.cli.main import cli


def command_reference():
    introduction = "# Commands\n\nThis page is generated from `--help` by `make docs`.\n"
    return "\n".join([introduction, *_sections(cli, "connect", None)])


def _sections(command, name, parent):
    context = click.Context(command, parent, name, **{**command.context_settings, "terminal_width": 110})
    yield f"## {context.command_path}\n\n```\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _sections(command.get_command(context, child), child, context)


if __name__ == "__main__":
    print(command_reference(), end="")
