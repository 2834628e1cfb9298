"""`curriculum edition` and `curriculum gc`."""

import argparse
from pathlib import Path

from curriculum_pipeline import api
from curriculum_pipeline.editions.settings import VARIABLE, GcSettings, WatchSettings, watch_file
from curriculum_pipeline.errors import UserError


def add_edition_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("watch", nargs="?", type=Path, metavar="FILE", help=f"The watch file. By default {VARIABLE}.")
    parser.add_argument("--quiet-minutes", help="Wins over the file's. 0 takes the dumps as they are now.")


def edition(arguments: argparse.Namespace) -> None:
    """Make the next edition from the dumps that have arrived."""
    if not (path := arguments.watch or watch_file()):
        raise UserError(f"Give a watch FILE, or set {VARIABLE}. See --help.")
    changes = {} if arguments.quiet_minutes is None else {"quiet_minutes": arguments.quiet_minutes}
    made = api.next_edition(**dict(WatchSettings.load(path, **changes)), progress=True)
    if made.is_new and made.manifest:
        print(f"Published edition {made.number}: {made.manifest.tokens:,} tokens in {made.folder}.")
    else:
        print(f"Nothing new is ready. The latest edition is {made.folder}." if made.number else "Nothing is ready.")
    for dump, reason in made.waiting.items():
        print(f"Waiting for {dump}: {reason}")
    if any("more minutes" in reason for reason in made.waiting.values()):
        print("Run this again then, or with --quiet-minutes 0 if the upload has ended.")
    if made.faults:
        raise UserError("\n".join(f"Left out {dump}. {cause}" for dump, cause in made.faults.items()))


def add_gc_arguments(parser: argparse.ArgumentParser) -> None:
    fields = GcSettings.model_fields
    parser.add_argument("folder", nargs="?", metavar="DIR", help=fields["folder"].description)
    parser.add_argument("--keep", metavar="N", help=fields["keep"].description)
    parser.add_argument("--dry-run", action="store_true", help=fields["dry_run"].description)
    parser.add_argument("--store", help=fields["store"].description)
    grace = fields["grace_hours"]
    parser.add_argument("--grace-hours", default=grace.default, help=f"{grace.description} Default: {grace.default}.")


def gc(arguments: argparse.Namespace) -> None:
    """Free the working files that no output needs, and old editions on request."""
    freed = api.gc(**{name: getattr(arguments, name) for name in GcSettings.model_fields})
    deleted, released = ("Would delete", "Would free") if arguments.dry_run else ("Deleted", "Freed")
    if freed.editions:
        print(f"{deleted} edition{'s' * (len(freed.editions) > 1)} {', '.join(map(str, freed.editions))}.")
    print(f"{released} {freed.bytes / 1e6:,.1f} MB in {freed.files:,} files. The store is {freed.store}.")
    if freed.spared_bytes >= 1e5:
        print(f"Spared {freed.spared_bytes / 1e6:,.1f} MB that a build may still be using. See --grace-hours.")
    for path in freed.foreign:
        print(f"Left {path}, which no build wrote.")


def add_watch_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--watch", type=Path, metavar="FILE", help=f"Make editions as it says. By default {VARIABLE}.")


def watch_environment(arguments: argparse.Namespace) -> dict[str, str]:
    """A fault in the file is told here, and not only in the UI."""
    if not (path := arguments.watch or watch_file()):
        return {}
    from curriculum_pipeline.defs import automation

    automation.definitions(path)
    return {VARIABLE: str(path.expanduser().absolute())}
