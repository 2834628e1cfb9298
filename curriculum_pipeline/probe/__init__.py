"""Whether a curriculum helps: the same small GPT, trained on several builds of one corpus."""
