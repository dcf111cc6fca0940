"""A hook with a dependency, which therefore belongs in the image."""

from msgspec.structs import replace
from slugify import slugify

from treering import CommandHook, commands


class Slugs(CommandHook):
    def on_before_handle(self, command: commands.Command) -> commands.Command:
        if isinstance(command, commands.SetNodeProperties) and (
            title := command.property_values.get("title")
        ):
            values = command.property_values | {"slug": slugify(title)}
            return replace(command, property_values=values)
        return command
