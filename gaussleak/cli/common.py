"""What the commands share. Command modules reach heavy libraries through `gaussleak`, on first use."""

import atexit
import gc
import io
import json
import sys
from collections.abc import Mapping
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class Commands(click.Group):
    """A group that reports bad input, failed solves and failed writes as a message, not a traceback."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole program, which may set up the process as a library must not."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        # The libraries' imports make many objects and no garbage. Searching them, as they load and again
        # at the end, takes a fifth of a short command.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Refuse a second value for an option that takes one: click would drop the first."""
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            own = command.context_class(command, parent=ctx, info_name=name, **command.context_settings)
            given = command.make_parser(own).parse_args(list(rest))[2]
            for option in given:
                if given.count(option) > 1 and not option.multiple and not getattr(option, "count", False):
                    spellings = " / ".join([*option.opts, *option.secondary_opts])
                    raise click.UsageError(f"{spellings} is given more than once, and takes one value", own)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except (ValueError, OSError, RuntimeError, MemoryError, ImportError) as error:
            raise click.ClickException(str(error) or type(error).__name__) from error


def print_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2, allow_nan=False))
