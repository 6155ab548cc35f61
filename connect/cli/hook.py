import json
import os
from typing import TYPE_CHECKING

import click

from connect.cli.options import chosen_home, home_option, json_option
from connect.core.text import printable

if TYPE_CHECKING:
    from connect.config.settings_file import SettingsFile

_SILENT = "pass: the hook says nothing, so the client's own permissions decide"
_CODEX_TRUST = (
    "Codex skips a hook until you trust it, and `codex exec` does so silently. "
    "Start `codex`, type /hooks, and trust this one."
)

_client_argument = click.argument("client", type=click.Choice(["claude", "codex"]))
_project_option = click.option("--project", is_flag=True, help="Edit this folder's settings in place of your own.")


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND [ARGS]...]")
@home_option
@click.pass_context
def hook(context: click.Context) -> None:
    """Judge the tool calls of Claude Code and Codex.

    With no command, read a PreToolUse event on stdin and answer it. The settings are the variables
    CONNECT_MAX_DANGER, CONNECT_ASK_ON_DENY, CONNECT_AUDIT_LOG and CONNECT_POLICY.
    """
    if context.invoked_subcommand is None:
        from connect.hook import answer

        context.exit(answer(home=chosen_home()))


@hook.command()
@_client_argument
@_project_option
def install(client: str, project: bool) -> None:
    """Add the hook to a client's settings, and leave the rest as it is."""
    from connect.config.claude_files import ClaudeFiles, read_settings
    from connect.hook import installer

    file = _settings_file(client, project)
    installer.check_command()
    changed = installer.install(file)
    click.echo(printable(f"Added the hook to {file.path}." if changed else f"The hook is already in {file.path}."))
    notes = []
    if client == "codex":
        notes.append(_CODEX_TRUST + (" It must trust this project too." if project else ""))
        if file.mark:
            notes.append("Codex cannot read this file, as it has a byte order mark. Save it as plain UTF-8.")
    else:
        for path in ClaudeFiles(os.environ, os.getcwd()).paths()[1:]:
            if read_settings(path).get("disableAllHooks") is True:
                notes.append(f"{path} sets disableAllHooks, which switches the hook off. Remove that key.")
    if project:
        notes.append("Do not commit the entry: it names this machine's Python, and blocks every call without it.")
    for note in notes:
        click.echo(printable(note), err=True)


@hook.command()
@_client_argument
@_project_option
def uninstall(client: str, project: bool) -> None:
    """Take the hook out of a client's settings."""
    from connect.hook import installer

    file = _settings_file(client, project)
    changed = installer.uninstall(file)
    click.echo(printable(f"Removed the hook from {file.path}." if changed else f"The hook is not in {file.path}."))


@hook.command(
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExample:\n  connect hook explain 'git status && rm -rf build'",
)
@json_option
@home_option
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def explain(command: tuple[str, ...], as_json: bool) -> None:
    """Show the grade of a shell COMMAND, why it has it, and what the hook would do. Nothing is run or logged."""
    import shlex

    from connect.hook import Event, Settings, classify, decide
    from connect.hook.exchange import outcome

    text = command[0] if len(command) == 1 else shlex.join(command)
    if not text:
        raise click.UsageError("COMMAND is empty.")
    settings = Settings(chosen_home())
    call = classify(Event({"tool_name": "Bash", "tool_input": {"command": text}}), settings)
    decision = decide(call, settings)
    action, _ = outcome(call, decision, settings)
    if as_json:
        found = {"grade": call.grade, "gradeReason": call.reason, "decision": action}
        click.echo(json.dumps({**found, "code": decision.code, "reason": decision.reason}, indent=2))
    else:
        click.echo(printable(f"{call.grade}: {call.reason}"))
        click.echo(printable(_SILENT if action == "allow" else f"{action}: it {decision.reason}"))


def _settings_file(client: str, project: bool) -> "SettingsFile":
    from pathlib import Path

    from connect.config.settings_file import SettingsFile
    from connect.hook.installer import settings_path
    from connect.store.places import create_home, home_path

    receipts = Path(create_home(home_path(chosen_home()), "edits"))
    return SettingsFile(settings_path(client, project=project), receipts, "hook")
