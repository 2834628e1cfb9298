"""An edition from start to end: take in, build, and then move `latest`. Each step is safe to repeat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from curriculum_pipeline.editions import faults, pins
from curriculum_pipeline.editions.intake import Intake
from curriculum_pipeline.editions.looking import Look, look
from curriculum_pipeline.editions.settings import WatchSettings
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.shards.output import Output
from curriculum_pipeline.stages import upkeep
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import remove
from curriculum_pipeline.storage.places import ServiceError
from curriculum_pipeline.storage.store import Store

Materialize = Callable[[Build], object]


@dataclass(frozen=True)
class Edition:
    number: int  # That of `latest`, or 0 if there is none yet.
    folder: Place | None
    manifest: Manifest | None
    is_new: bool
    waiting: dict[str, str]  # The dumps that are not complete, and why.
    faults: dict[str, str]  # Those that were left out because of a bad file.


@contextmanager
def taking_in(watch: WatchSettings, at: float | None = None) -> Iterator[Look]:
    """If an edition is due, its intake is written and nobody else can start it while the block lasts."""
    shelf = Shelf(watch.out)
    settle(shelf)
    found = look(watch, at)
    while found.intake and not faults.are_whole(shelf, found.intake, found.new):
        found = look(watch, at)
    if not (intake := found.intake):
        yield found
        return
    with Output(shelf.edition(intake.edition)).locked():
        if shelf.newest() >= intake.edition:
            raise UserError(f"{shelf.edition(intake.edition)}: was published meanwhile. Run the command again.")
        if intake.edition == 1:
            pins.pin_classifier(shelf, intake.build)
        shelf.adopt(intake)
        upkeep.hold(Store(intake.build.store), shelf.edition(intake.edition))
        yield found


@contextmanager
def open_build(path: Place, progress: bool = False) -> Iterator[Build]:
    """The build that the intake at `path` describes."""
    shelf, intake = Shelf(path.parent.parent), Intake.load(path)
    pinned = pins.Pins.of(shelf)
    choice = pinned.choice(shelf)
    with Build.open(pinned.settings(shelf, intake, choice), progress, intake.sources) as build:
        build.tools = Tools(build.settings, choice)
        if build.tokenizer.digest != pinned.tokenizer:
            raise UserError(f"{build.tokenizer.name}: is no longer the first edition's tokenizer. {pins.WAY_OUT}.")
        yield build


def publish(path: Place, materialize: Materialize, progress: bool = False) -> None:
    shelf, number = Shelf(path.parent.parent), Intake.load(path).edition
    if number > shelf.latest() and not shelf.is_published(number):
        with Output(shelf.edition(number)).locked(), open_build(path, progress) as build:
            if not shelf.is_published(number):
                build.prepare()
                materialize(build)
    settle(shelf)


def settle(shelf: Shelf) -> None:
    """Move `latest` to the newest published edition."""
    if (number := shelf.newest()) > shelf.latest():
        intake = shelf.intake_of(number)
        if number == 1:
            pins.pin_held_out(shelf, intake.build)
        shelf.point_to(number)


def forgive(shelf: Shelf) -> None:
    """Let all that has failed be tried again."""
    remove([shelf.note("faults")])


def make_now(watch: WatchSettings, materialize: Materialize, progress: bool = False) -> Edition:
    shelf = Shelf(watch.out)
    before = shelf.latest()
    forgive(shelf)
    while True:
        with taking_in(watch) as found:
            try:
                if found.intake:
                    publish(shelf.intake(found.intake.name), materialize, progress)
                break
            except UserError as error:
                assert found.intake
                if isinstance(error, ServiceError) or not faults.blame_file(shelf, found.intake, str(error)):
                    raise
    number = shelf.latest()
    if found.faults and number == before:
        raise UserError("\n".join(found.faults.values()))
    folder, manifest = shelf.edition(number) if number else None, None
    with suppress(UserError):
        manifest = Manifest.load(folder) if folder else None
    return Edition(number, folder, manifest, number > before, found.waiting, found.faults)
