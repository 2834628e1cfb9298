"""All five hops against a real server. SmolLM2-135M proves the plumbing, not the labels."""

import json
from pathlib import Path

from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.labeling.evolve import Evolution
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline_tests.distillation.world import folder

RUBRIC = "{name: ease, low: 0, high: 10, easy_end: high, junk: true, instructions: Plain prose is 10. Noise is 0.}"
THINGS = ["cat", "farmer", "lessee", "enzyme", "river", "router", "child"]
FORMS = ["The {} was there.", "Home | Cart | {} | Log in", "We saw a {} in May, and were glad.", "cheap {} best best"]


def test_five_hops(cli, llama):
    Path("ease.yaml").write_text(RUBRIC)
    texts = [form.format(thing) for form in FORMS for thing in THINGS]
    Path("few.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    cli(
        f"distill few.jsonl --out model --rubric ease.yaml --holdout 0 "
        "--teacher-documents 5 --labeler-documents 17 --gepa-rounds 1 "
        f"--teacher smollm2 --teacher-url {llama} --teacher-option in_flight=1 --teacher-option max_tokens=300 "
        f"--labeler smollm2 --labeler-url {llama} --labeler-option in_flight=1"
    )
    card = Classifier.load(Path("model")).card
    assert card["data"]["documents"] >= 20 and card["distillation"]["agreement"]["classifier"]["documents"] > 0
    assert any(label.reason for label in folder().teacher_labels().by_id.values())
    (evolved,) = (folder().path / "labeler_prompt").iterdir()
    assert len(Evolution.load(evolved).candidates) > 1
    (part,) = (folder().path / "labeler_labels").iterdir()
    labels = LabelSet.load(part).by_id.values()
    # Only log-probabilities give values between the answers.
    assert any(label.score % 1 for label in labels) and any(0 < label.junk < 1 for label in labels)
    assert "Mean ease" in cli("build few.jsonl --out shards")
