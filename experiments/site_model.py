"""A model like the shipped one that was trained without some languages, on fewer snippets."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from scipy.linalg import orth

from experiments.lab import Lab
from langid.model.folder import Bundle, find_folder, read_folder
from langid.model.spec import Spec
from langid.model.tables import SecondTables
from langid.training.recipe import read_recipe
from langid.training.train import Run, with_exemplars

_EXAMPLES = 10_500


def trained_without(lab: Lab, tags: Sequence[str]) -> Bundle:
    """The network is trained anew. The calibration and the check's bars are the shipped model's."""
    whole, shipped = read_recipe("default", lab.corpus), read_folder(find_folder("default"))
    recipe = msgspec.structs.replace(
        whole, leave_out=(*whole.leave_out, *tags), examples=_EXAMPLES, validation_examples=100,
        second_encoder=None, check_encoder=None,
    )  # fmt: skip
    run = Run(recipe, lab.cache)
    material = run.training + run.calibration
    bundle, spec = with_exemplars(run.fitted(material), material), shipped.spec
    assert shipped.second_tables
    second = _second_tables(shipped.second_tables, spec, bundle.spec)
    return replace(bundle, second_tables=second).with_spec(
        second_encoder=spec.second_encoder, check_encoder=spec.check_encoder,
        check_bars=spec.check_bars, calibration=spec.calibration,
    )  # fmt: skip


def _second_tables(tables: SecondTables, old: Spec, new: Spec) -> SecondTables:
    """LDA keeps only the span of its classes' means, so the lost classes' directions go too."""
    means = tables.head_means[[[*old.speakers].index(tag) for tag in new.speakers]]
    shift = means.mean(axis=0)
    basis = orth((means - shift).T, rcond=1e-5)
    return replace(
        tables,
        token_means=tables.token_means[[old.classes.index(tag) for tag in new.classes]],
        centre=tables.centre + np.linalg.pinv(tables.projection.T) @ shift,
        projection=tables.projection @ basis,
        head_means=(means - shift) @ basis,
        head_covariance=basis.T @ tables.head_covariance @ basis,
    )
