"""`bakein key new FILE` and `bakein key show FILE`."""

from argparse import ArgumentParser, Namespace

from ...core.keys import create_key, load_key
from ..console import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["new", "show"])
    parser.add_argument("file", help="the key file")


def run(args: Namespace) -> int:
    if args.action == "new":
        create_key(args.file)
        say(f"wrote {args.file}; keep it out of version control")
    else:
        say("{" + ", ".join(f"0x{byte:02x}" for byte in load_key(".", args.file, None)) + "}")
    return 0
