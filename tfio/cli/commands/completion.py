"""`tfio completion`: tab completion for a shell."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print a shell's tab-completion script.

    In the shell's start-up file, put `eval "$(tfio completion bash)"` (or zsh), or `tfio completion fish | source`.
    """
    from click.shell_completion import shell_complete

    context.exit(shell_complete(context.find_root().command, {}, "tfio", "_TFIO_COMPLETE", f"{shell}_source"))
