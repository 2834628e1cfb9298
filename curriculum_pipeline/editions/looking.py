"""Which dumps are complete, and so what the next edition would take in. It is quick enough for a tick."""

import itertools
import time
from dataclasses import dataclass, field

from pydantic import BaseModel

from curriculum_pipeline.corpus.files import dump_of, may_hold_documents
from curriculum_pipeline.corpus.parts import SMALLEST
from curriculum_pipeline.editions.dumps import Dump, list_roots
from curriculum_pipeline.editions.faults import Faults
from curriculum_pipeline.editions.intake import File, Intake
from curriculum_pipeline.editions.records import Record
from curriculum_pipeline.editions.settings import FIXED, WatchSettings
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError

# Quiet is measured between two looks, on one clock. The storage's own times count only beyond any clock's error.
CLOCK_ERROR = 24 * 3600
NAME_EACH = "Name each format in `inputs`, as a glob."
BUNDLES = 64  # A folder's small files form at most so many arrivals.


class Sighting(BaseModel):
    fingerprint: str
    since: float


class Sightings(Record):
    dumps: dict[str, Sighting]


@dataclass
class Look:
    intake: Intake | None = None  # Of the edition that is due.
    new: list[File] = field(default_factory=list)  # Its new and changed files.
    waiting: dict[str, str] = field(default_factory=dict)  # The dumps that are not complete, and why.
    faults: dict[str, str] = field(default_factory=dict)  # Those that waiting will not mend.
    quiet_at: float | None = None  # When the first of the waiting dumps may be ready.

    @property
    def remarks(self) -> list[str]:
        return [f"{dump} waits: {reason}" for dump, reason in self.waiting.items()]


def look(watch: WatchSettings, at: float | None = None) -> Look:
    """`watch` must be anchored. A run repeats a tick's look `at` the tick's time, since its own clock may differ."""
    shelf, result = Shelf(watch.out), Look()
    last = shelf.intake_of(number) if (number := shelf.newest()) else None
    if last and (changed := [name for name in FIXED if getattr(last.build, name) != getattr(watch, name)]):
        raise UserError(
            f"{shelf.folder}: every edition keeps the first one's `{'` and `'.join(changed)}`. "
            "Change it back, or choose a new `out`."
        )
    listing, faults = list_roots(watch, shelf, with_validation=not last), Faults.of(shelf, watch.build)
    for root, reason in listing.empty.items():
        if last and root in last.roots:  # More likely a disk that is not mounted than a corpus that was deleted.
            raise UserError(f"{reason} Edition {number} read from there. Restore it, or take it out of `inputs`.")
        result.waiting[root] = reason.removeprefix(f"{root}: ")
    old = [[file for file in arrival if not file.source.is_validation] for arrival in last.arrivals] if last else []
    had = {file.path: file for arrival in old for file in arrival}
    files = {
        source.path: File(
            path=source.path, format=source.format, dump=name, size=source.size, version=source.status.version
        )
        for name, dump in listing.dumps.items()
        for source in dump.sources
    }
    outranked = sorted(listing.outranked - files.keys(), key=str)
    if lost := [path for path in outranked if path in had]:
        raise UserError(f"{lost[0]}: edition {number} read it, but files of another format now outrank it. {NAME_EACH}")
    taken = {dump_of(path) for path in files} | {None}
    for path in (path for path in outranked if dump_of(path) not in taken and may_hold_documents(path)):
        result.faults.setdefault(str(dump_of(path)), f"{path}: is in another format than the other dumps. {NAME_EACH}")
    fresh = [file for path, file in files.items() if path not in had or had[path].source != file.source]
    altered = {file.dump for path, file in had.items() if path not in files}
    altered |= {file.dump for file in fresh if file.path in had}
    moved = {name: listing.dumps.get(name, Dump()) for name in sorted(altered | {file.dump for file in fresh})}
    _judge(watch, moved, altered, faults, result, at)
    unchanged = (file for path, file in files.items() if path in had and had[path].source == file.source)
    broken = {file.dump: cause for file in unchanged if (cause := faults.cause(file.source))}
    result.faults |= broken
    left_out = result.waiting | result.faults
    if broken or altered & left_out.keys():  # An edition never goes without files that are still meant to be in it.
        return result
    result.new = [file for file in fresh if file.dump not in left_out]
    kept = [[files[file.path] for file in arrival if file.path in files] for arrival in old]
    arrivals = [*filter(None, kept), *_arrivals([file for file in result.new if file.path not in had])]
    settings = watch.build.model_dump(mode="json", exclude_none=True)
    intake = Intake(edition=number + 1, settings=settings, roots=listing.roots, arrivals=arrivals, left_out=left_out)
    if cause := faults.intakes.get(intake.name):
        result.faults[str(shelf.edition(intake.edition))] = cause
    elif intake.training and not (last and last.key == intake.key):
        result.intake = intake
    return result


def _judge(
    watch: WatchSettings, dumps: dict[str, Dump], altered: set[str], faults: Faults, result: Look, at: float | None
) -> None:
    """Say which of the dumps that differ from the last edition cannot be taken."""
    path, now, quiet = Shelf(watch.out).note("sightings"), at or time.time(), 60 * watch.quiet_minutes
    before, seen = Sightings.find(path) or Sightings(dumps={}), Sightings(dumps={})
    for name, dump in dumps.items():
        sighting = before.dumps.get(name)
        if not sighting or sighting.fingerprint != dump.fingerprint or sighting.since > now + quiet:
            sighting = Sighting(fingerprint=dump.fingerprint, since=now)
        seen.dumps[name] = sighting
        # A deletion leaves no time behind.
        is_quiet = (
            not quiet or now >= sighting.since + quiet or (name not in altered and dump.age() > quiet + CLOCK_ERROR)
        )
        if reason := dump.unfinished(watch.marker):
            if now > sighting.since + quiet + CLOCK_ERROR:
                result.faults[name] = f"{name}: has not changed for a day, but {reason}."
            else:
                result.waiting[name] = f"{reason}."
        elif not is_quiet:
            result.waiting[name] = f"it must stay as it is for {(sighting.since + quiet - now) / 60:.1f} more minutes."
        elif cause := next(filter(None, map(faults.cause, dump.sources)), None):
            result.faults[name] = cause
        if name in result.waiting:
            then = sighting.since + quiet if now < sighting.since + quiet else now + max(quiet, watch.poll_seconds)
            result.quiet_at = min(then, result.quiet_at or then)
    if seen != before and not at:
        seen.save(path)


def _arrivals(files: list[File]) -> list[list[File]]:
    """Small files would share parts with all their neighbours, and a change to one would redo them all."""
    arrivals = []
    for _, group in itertools.groupby(sorted(files, key=lambda file: file.path.parts), lambda file: file.path.parent):
        folder = list(group)
        small = [file for file in folder if file.size < SMALLEST]
        size = -(-len(small) // BUNDLES) or 1
        arrivals += [[file for file in folder if file.size >= SMALLEST]]
        arrivals += [small[start : start + size] for start in range(0, len(small), size)]
    return list(filter(None, arrivals))
