"""A model's card and its figures of agreement, for the terminal."""

from typing import Any

from curriculum_pipeline.classifier.evaluate import FIGURES


def describe(card: dict[str, Any]) -> str:
    data = card["data"]
    junk = f", {data['junk']:,} of them junk" if data["junk"] is not None else ""
    lines = [f"Trained on {data['documents']:,} documents{junk}.", *card["notes"]]
    if "held_out" in card:
        lines += ["Agreement with the labels of documents that were kept back:", table(card["held_out"])]
        if "classes" in card["held_out"]:
            lines.append(class_table(card["held_out"]))
    if card.get("refitted"):
        lines.append("The model was then fitted again on all documents, those included.")
    return "\n".join(lines)


def table(figures: dict[str, Any]) -> str:
    """A `breakdown`."""
    groups = [("all", figures), *figures["sources"].items()]
    width = max(len(name) for name, _ in groups)
    keys = [key for key in FIGURES if not ("classes" in figures and key.startswith("junk"))]
    lines = [("", ["documents", *(FIGURES[key] for key in keys)])] + [
        (name, [f"{group['documents']:,}", *(_cell(group[key]) for key in keys)]) for name, group in groups
    ]
    return "\n".join(f"  {name:{width}}" + "".join(f"{cell:>12}" for cell in cells) for name, cells in lines)


def class_table(figures: dict[str, Any]) -> str:
    """A `class_agreement`."""
    lines = [
        f"  macro-F1: {figures['macro_f1']:.3f}, over the {len(figures['classes'])} labels present",
        f"  F1 at label {figures['high_label']} or more: {_cell(figures['high_f1'])}",
    ]
    for label, found in figures["classes"].items():
        lines.append(f"  F1 of label {label}: {found['f1']:.3f} ({found['documents']:,} documents)")
    return "\n".join(lines)


def _cell(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"
