import pytest

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.labeling.budget import Budget
from curriculum_pipeline.labeling.endpoint import Labeler, Teacher
from curriculum_pipeline.labeling.judge import label_with_labeler, label_with_teacher
from curriculum_pipeline.labeling.store import AnswerStore
from curriculum_pipeline_tests.labeling.scripted import MODEL
from curriculum_pipeline_tests.labeling.servers import llama, loopback_only, serve  # noqa: F401


@pytest.fixture
def rubric():
    return Rubric.load()


@pytest.fixture
def store(tmp_path):
    with AnswerStore(tmp_path / "answers.sqlite") as store:
        yield store


@pytest.fixture
def budget(tmp_path):
    with Budget(tmp_path / "spending.sqlite", "run", 100) as budget:
        yield budget


@pytest.fixture(params=[Teacher, Labeler])
def role(request):
    return request.param


@pytest.fixture
def label(role, rubric, store, budget):
    """Label through LiteLLM, and again through the labeler's own client."""

    def run(documents, *urls, **settings):
        endpoint = role(**{"model": MODEL, "urls": urls, "backoff": 0.01} | settings)
        if role is Teacher:
            return label_with_teacher(documents, rubric, endpoint, store, budget)
        return label_with_labeler(documents, rubric, "Judge.", endpoint, store, budget)

    return run
