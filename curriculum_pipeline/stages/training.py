"""`curriculum train`: from files of labels to a model file."""

from pathlib import Path

from curriculum_pipeline.classifier.label_files import choose_rubric
from curriculum_pipeline.classifier.labels import read_labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.train import train
from curriculum_pipeline.config import TrainSettings
from curriculum_pipeline.corpus.files import WITH_COLUMNS, discover
from curriculum_pipeline.errors import UserError

# A quality model's features are held in memory, and n-grams make ten times as many.
MOST_DOCUMENTS, MOST_WITH_NGRAMS = 100_000, 20_000


def train_model(settings: TrainSettings) -> Classifier:
    require_replaceable(settings.out)
    sources, _ = discover(settings.inputs, lambda _: False)
    for source in sources:
        if source.format not in WITH_COLUMNS:
            raise UserError(f"{source.path}: labels must be JSONL, JSON, Parquet, Arrow, CSV or TSV.")
    paths = [source.path for source in sources]
    rubric, clue = (Rubric.load(settings.rubric), None) if settings.rubric else choose_rubric(paths)
    if settings.char_ngrams and not rubric.graded:
        raise UserError(f"--char-ngrams needs a rubric of up to six labels and no junk, which {rubric.name} is not.")
    usual = MOST_WITH_NGRAMS if settings.char_ngrams else MOST_DOCUMENTS if rubric.graded else None
    most = settings.max_documents or usual
    labels = read_labels(paths, rubric, settings.text_field, most, settings.seed)
    model = train(labels, rubric, settings.seed, settings.char_ngrams)
    if clue:
        scale = f"{rubric.name}, {rubric.low} to {rubric.high}"
        model.card["notes"].append(f"Going by {clue}, the rubric is {scale}. --rubric names another.")
    if len(labels) == most:
        model.card["notes"].insert(0, "That is the limit, met by a seeded sample. --max-documents raises it.")
    model.save(settings.out)
    return model


def require_replaceable(path: Path) -> None:
    """A slip in --out must not cost the user a file of labels."""
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        try:
            Classifier.load(path)
        except UserError as error:
            raise UserError(f"{path}: exists, and is not a model. Choose another --out.") from error
