"""`curriculum train`: from files of labels to a model file."""

from pathlib import Path

from curriculum_pipeline.classifier.labels import read_labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.train import train
from curriculum_pipeline.config import TrainSettings
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.errors import UserError


def train_model(settings: TrainSettings) -> Classifier:
    rubric = Rubric.load(settings.rubric)
    require_replaceable(settings.out)
    sources, _ = discover(settings.inputs, lambda _: False)
    for source in sources:
        if source.format != "jsonl":
            raise UserError(f"{source.path}: labels must be JSONL (plain, .gz or .zst).")
    model = train(read_labels([source.path for source in sources], rubric, settings.text_field), rubric, settings.seed)
    model.save(settings.out)
    return model


def require_replaceable(path: Path) -> None:
    """A slip in --out must not cost the user a file of labels."""
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        try:
            Classifier.load(path)
        except UserError as error:
            raise UserError(f"{path}: exists, and is not a model. Choose another --out.") from error
