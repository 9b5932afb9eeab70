"""Fits the tables' rows for the site's languages, and leaves every other language's alone.

Stored exemplars stand in for the other languages' audio, as in iCaRL (Rebuffi et al., 2017).
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from langid.data.corpus import speaker_counts
from langid.model.folder import EXEMPLARS_PER_LANGUAGE, Bundle, Exemplars
from langid.model.spec import Spec
from langid.model.tables import Array, SecondTables, TokenTables, softmax, without_bias
from langid.training.adaptation.lessons import Lesson
from langid.training.backend import check_bars
from langid.training.store import Stored, logits_of, mean_features_of, seconds_of

# In calls: each call's snippets weigh 1 together.
_L2_PENALTY = 1
_EXEMPLARS_WEIGHT = 10
_BACKWARDS_WEIGHT = 50

Taught = Mapping[str, Sequence[Stored]]
"""Snippets that a person has labelled, by language."""


def refitted(bundle: Bundle, lessons: Sequence[Lesson]) -> Bundle:
    if not any(own.turns for own in lessons):
        return bundle
    by_people = [own for own in lessons if own.turns and not own.label.is_by_model]
    turns, referred, checked = (defaultdict[str, list[Stored]](list) for _ in range(3))
    for own in by_people:
        turns[own.label.language] += own.turns
        referred[own.label.language] += [second for _, second in own.referred]
        checked[own.label.language] += own.checked
    old, speakers = bundle.spec, _speakers(by_people)
    grown = _with_classes(bundle, speakers)
    spec, tables = grown.spec, grown.tables
    shares = {tag: count / spec.speakers[tag] for tag, count in speakers.items()}

    outputs = _fit_outputs(grown, [o for o in lessons if o.label.language in spec.speakers])
    tables = replace(tables, output_weight=outputs[:, :-1], output_bias=outputs[:, -1])
    likeness, exemplars = tables.network_likeness.copy(), grown.exemplars
    for tag, snippets in turns.items():
        embeddings, place = mean_features_of(snippets), spec.classes.index(tag)
        taken_for = softmax(tables.network_logits(embeddings)[:, :-1]).mean(axis=0)
        likeness[place] += shares[tag] * (taken_for - likeness[place])
        # So that the next language to be added is kept apart from this one too.
        kept = embeddings[:: len(embeddings) // EXEMPLARS_PER_LANGUAGE or 1][
            :EXEMPLARS_PER_LANGUAGE
        ]
        labels = np.append(exemplars.labels, [[*spec.speakers].index(tag)] * len(kept))
        exemplars = Exemplars.of(np.concatenate([exemplars.embeddings, kept]), labels)
    means = _token_means(tables, spec, turns, shares)
    return replace(
        grown.with_spec(check_bars=_check_bars(old, checked)),
        tables=replace(tables, token_means=means, network_likeness=likeness),
        second_tables=grown.second_tables and _second(grown.second_tables, spec, referred, shares),
        exemplars=exemplars,
    )


def _speakers(lessons: Sequence[Lesson]) -> dict[str, float]:
    """Each call has its own caller, unless stated. Other recordings may well share one."""
    return speaker_counts([
        replace(own.clip, columns={"speaker": own.owner}) if own.is_call else own.clip
        for own in (lesson.label for lesson in lessons)
    ])  # fmt: skip


def _with_classes(bundle: Bundle, speakers: Mapping[str, float]) -> Bundle:
    """Every table gets a row for each language that it lacks."""
    old, tables, second = bundle.spec, bundle.tables, bundle.second_tables
    bundle = bundle.with_spec(
        speakers=old.speakers | {t: old.speakers.get(t, 0) + n for t, n in speakers.items()},
        other_languages=tuple(tag for tag in old.other_languages if tag not in speakers),
    )
    rows = [len(old.speakers)] * (added := len(bundle.spec.speakers) - len(old.speakers))
    places = np.searchsorted(old.classes, sorted({*speakers} - {*old.classes}))
    tables = replace(
        tables,
        output_weight=np.insert(tables.output_weight, rows, tables.output_weight.mean(0), axis=0),
        output_bias=np.insert(tables.output_bias, rows, tables.output_bias.mean()),
        network_likeness=np.insert(np.insert(tables.network_likeness, rows, 0, 1), places, 0, 0),
        token_means=np.insert(tables.token_means, places, 0, axis=0),
    )
    second = second and replace(
        second,
        head_means=np.insert(second.head_means, rows, 0, axis=0),
        token_means=np.insert(second.token_means, places, 0, axis=0),
    )
    # The last class is "not speech".
    labels = bundle.exemplars.labels + added * (bundle.exemplars.labels == len(old.speakers))
    exemplars = Exemplars(bundle.exemplars.steps, labels.astype(np.int16))
    return replace(bundle, tables=tables, second_tables=second, exemplars=exemplars)


def _check_bars(spec: Spec, checked: Taught) -> dict[str, float]:
    """A site's language may be a nearer rival than any other, and so raise a bar."""
    raised = [check_bars(spec.tokens, own, [tag] * len(own)) for tag, own in checked.items() if own]
    return {
        tag: max([bar, *(own.get(tag, bar) for own in raised)])
        for tag, bar in spec.check_bars.items()
    }


def _second(
    tables: SecondTables, spec: Spec, taught: Taught, shares: Mapping[str, float]
) -> SecondTables:
    means, taught = tables.head_means.copy(), {tag: own for tag, own in taught.items() if own}
    for tag, snippets in taught.items():
        embeddings = tables.embedding(mean_features_of(snippets))
        _move(means[[*spec.speakers].index(tag)], embeddings, snippets, shares[tag])
    return replace(tables, head_means=means, token_means=_token_means(tables, spec, taught, shares))


def _token_means(
    tables: TokenTables, spec: Spec, taught: Taught, shares: Mapping[str, float]
) -> Array:
    """A language with a token of its own keeps its modelled mean."""
    means = tables.token_means.copy()
    for tag in taught.keys() - spec.tokens if spec.tokens else ():
        logits, _ = without_bias(logits_of(taught[tag]), seconds_of(taught[tag]), tables.token_bias)
        _move(means[spec.classes.index(tag)], logits, taught[tag], shares[tag])
    return means


def _move(mean: Array, values: Array, snippets: Sequence[Stored], share: float) -> None:
    """By the site's share of the language's speakers. A short snippet is noisy, so counts less."""
    mean += share * (np.average(values, axis=0, weights=seconds_of(snippets)) - mean)


def _fit_outputs(bundle: Bundle, lessons: Sequence[Lesson]) -> Array:
    """Minimises the softmax loss, with logit adjustment so that no language is favoured."""
    tables, tags, stored = bundle.tables, [*bundle.spec.speakers], bundle.exemplars
    outputs = np.column_stack([tables.output_weight, tables.output_bias]).astype(float)
    heard = [(own.label, len(own.turns), turn) for own in lessons for turn in own.turns]
    backwards = [snippet for own in lessons for snippet in own.backwards]
    truth = np.append(stored.labels, [tags.index(label.language) for label, _, _ in heard])
    weights = np.append(
        _EXEMPLARS_WEIGHT / np.bincount(stored.labels)[stored.labels],
        [label.weight / count for label, count, _ in heard],
    )
    log_shares = np.log(np.bincount(truth, weights, len(outputs)) + 1e-9)
    rows = np.unique(truth[len(stored.labels) :])
    weights = np.append(weights, [_BACKWARDS_WEIGHT / len(backwards) for _ in backwards])
    is_own = np.pad(truth[:, None] == rows, ((0, len(backwards)), (0, 0)))
    new = mean_features_of([*(turn for _, _, turn in heard), *backwards])
    inputs = np.pad(np.concatenate([stored.embeddings, new]), ((0, 0), (0, 1)), constant_values=1)
    before = inputs @ outputs.T + log_shares
    frozen = logsumexp(np.delete(before, rows, axis=1), axis=1)

    def loss(moved: Array) -> tuple[float, Array]:
        logits = before[:, rows] + inputs @ moved.reshape(len(rows), -1).T
        totals = np.logaddexp(frozen, logsumexp(logits, axis=1))
        errors = weights[:, None] * (np.exp(logits - totals[:, None]) - is_own)
        return (
            weights @ (totals - (logits * is_own).sum(axis=1)) + _L2_PENALTY * moved @ moved,
            (errors.T @ inputs).ravel() + 2 * _L2_PENALTY * moved,
        )

    moved = minimize(loss, np.zeros(outputs[rows].size), jac=True, method="L-BFGS-B").x
    outputs[rows] += moved.reshape(len(rows), -1)
    return outputs
