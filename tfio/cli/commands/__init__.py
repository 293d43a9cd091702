"""One module per command. The module's name is the command's, and it defines `command`, a `click.Command`.

`tfio --help` imports them all, so each imports what is slow (NumPy, the runtime) inside its function.
"""
