"""The phases of training: the states of one hidden Markov model, fitted to the metrics of every run together."""

import itertools
import logging

import numpy as np
from hmmlearn.hmm import GaussianHMM
from pydantic import BaseModel
from sklearn.cluster import KMeans

from curriculum_pipeline.probe.records import Metrics
from curriculum_pipeline.ragged import Array

MOST_STATES, RESTARTS = 5, 3
ENTRIES_PER_STATE = 20


class Phase(BaseModel):
    state: int  # From 1, in the order in which runs tend to reach them. It means the same in every run.
    start: int
    stop: int  # In tokens.


def find_phases(runs: list[list[Metrics]]) -> list[list[Phase]]:
    lengths = [len(run) for run in runs]
    features = _features([entry for run in runs for entry in run])
    states = _best_model(features, lengths).predict(features, lengths)
    tokens = np.array([entry.tokens for run in runs for entry in run])
    in_order = sorted(set(states), key=lambda state: tokens[states == state].mean())
    return [
        _spans([in_order.index(state) + 1 for state in own], run)
        for own, run in zip(np.split(states, np.cumsum(lengths)[:-1]), runs, strict=True)
    ]


def _features(entries: list[Metrics]) -> Array:
    """Standard scores of logarithms. The learning rate is left out, since it is given and not observed."""
    raw = np.array([[e.loss, e.gradient_norm, e.weight_norm, e.noise_scale or np.nan] for e in entries])
    # The noise scale is unknown where it is too large to measure.
    logs = np.log(np.where(np.isnan(raw), np.nan_to_num(raw, nan=1e-9).max(axis=0), raw).clip(1e-9))
    return (logs - logs.mean(axis=0)) / logs.std(axis=0).clip(1e-9)


def _best_model(features: Array, lengths: list[int]) -> GaussianHMM:
    logging.getLogger("hmmlearn.base").setLevel(logging.ERROR)  # It warns of each rounding error at convergence.
    models = []
    counts = range(1, 1 + min(MOST_STATES, max(1, len(features) // ENTRIES_PER_STATE)))
    for count, seed in itertools.product(counts, range(RESTARTS)):
        # The priors keep a state that is never left, or hardly used, from having no distribution.
        model = GaussianHMM(count, "diag", transmat_prior=1.01, means_weight=0.01, n_iter=50, random_state=seed)
        model.init_params = "c"
        model.means_ = KMeans(count, n_init=1, random_state=seed).fit(features).cluster_centers_
        model.startprob_, model.transmat_ = np.full(count, 1 / count), 0.9 * np.eye(count) + 0.1 / count
        models.append(model.fit(features, lengths))
    return min(models, key=lambda model: model.bic(features, lengths))


def _spans(states: list[int], run: list[Metrics]) -> list[Phase]:
    phases: list[Phase] = []
    for state, group in itertools.groupby(zip(states, run, strict=True), lambda pair: pair[0]):
        phases.append(Phase(state=state, start=phases[-1].stop if phases else 0, stop=list(group)[-1][1].tokens))
    return phases
