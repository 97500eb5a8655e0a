"""The class of every command."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption


class StrictCommand(TyperCommand):
    """A command that rejects a repeated single-value option, of which Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Return the unparsed arguments, or fail with a usage error that names the repeated option."""
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            if (
                count > 1
                and isinstance(parameter, TyperOption)
                and not (parameter.multiple or parameter.is_flag)
            ):
                ctx.fail(f"{parameter.opts[0]} takes one value, but was given {count} times; give it once.")
        return super().parse_args(ctx, args)
