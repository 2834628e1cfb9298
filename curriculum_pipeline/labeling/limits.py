"""How far a run may go. The command line reads these, so this file imports nothing slow."""

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_MAX_COST = 20.0


class SearchSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    rounds: int = Field(30, ge=0, description="Rewrites of the prompt to try. 0 keeps the starting prompt.")
    minibatch: int = Field(8, ge=1, description="Training documents shown to the reflection model in each round.")
    max_validation: int = Field(200, ge=1, description="Validation documents on which a promising prompt is scored.")
    max_prompt_chars: int = Field(3000, ge=1, description="The longest prompt, since every document pays for it.")
    seed: int = 0

    def max_calls(self, validation: int) -> int:
        """A round scores a parent and its child on a minibatch, and a better child on the validation documents."""
        return validation + self.rounds * (2 * self.minibatch + validation)
