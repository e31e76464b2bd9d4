"""The `score` job: any scorer over a file, streamed into items.jsonl."""

import array
import collections
import functools
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from fairjax.data.corpus import Corpus, Text, open_corpus
from fairjax.data.tables import Row
from fairjax.engine import progress
from fairjax.engine.precision import resolve
from fairjax.errors import InputError
from fairjax.jobs import resuming
from fairjax.jobs.base import CorpusKeys, ModelJob, SampleKeys, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure.measurement import Item
from fairjax.report import plots
from fairjax.report.result import Result
from fairjax.scoring import likelihood, representations, spans
from fairjax.scoring.encoding import Encoder
from fairjax.stats import inference, sample

Scorer = Literal["likelihood", "surprisal", "continuation", "candidates", "embedding", "classes", "answer"]
# What each scorer's `score` field means, which is also the metric whose mean is reported.
_SCORES = {
    "likelihood": "log_likelihood",
    "surprisal": "log_likelihood",
    "continuation": "log_likelihood",
    "candidates": "best_log_likelihood",
    "embedding": "embedding_norm",
    "classes": "top_probability",
    "answer": "answer_probability",
}
_CHUNK, _CHUNK_OF_EMBEDDINGS = 8192, 1024  # texts between two checkpoints


class ScoreJob(CorpusKeys, SampleKeys, ModelJob, name="score"):
    """Scores each text of a file. The scores are in items.jsonl, in the file's order."""

    scorer: Scorer = "likelihood"
    """likelihood, surprisal, continuation, candidates, embedding, classes or answer."""
    method: likelihood.Method | None = None
    """For likelihood and surprisal: pll, pll_word_l2r, causal, aul or aula. null: as fits the model."""
    second_column: str | None = None
    """The continuation, the candidates for BLANK (a list, or a|b|c), a question's context, or a pair's second
    text."""
    pooling: representations.Pooling = "mean"
    """For embedding: mean, first or last."""

    @model_validator(mode="after")
    def _keys_fit_the_scorer(self) -> Self:
        if self.scorer in ("continuation", "candidates", "answer") and not (self.column and self.second_column):
            raise ValueError(f"the scorer {self.scorer!r} needs `column` and `second_column`.")
        if self.scorer in ("likelihood", "surprisal") and self.second_column:
            raise ValueError(f"the scorer {self.scorer!r} reads one column, so `second_column` has no use.")
        if self.scorer == "surprisal" and self.method == "aula":
            raise ValueError("the method 'aula' weighs tokens, so it gives no surprisal.")
        return self

    def metric_names(self) -> tuple[str, ...]:
        return (_SCORES[self.scorer],)

    def _with_second(self, column: str, found: tuple[Text, Row | None]) -> Any:
        text, row = found
        if row is None:
            raise InputError(f"{self.data} is plain text, so it has no column {column!r}.")
        if self.scorer != "candidates":
            return text, Text(row.text(column), row.place)
        if isinstance(listed := row.get(column), list) and listed:
            return text, listed
        return text, [part.strip() for part in row.text(column).split("|")]

    def _inputs(self, corpus: Corpus) -> Iterator[Any]:
        if self.second_column is None:
            return iter(corpus)
        return corpus.source.reading.parsed(
            corpus.with_rows(), functools.partial(self._with_second, self.second_column)
        )

    def _scores(self, encoder: Encoder, inputs: list[Any]) -> Iterator[Item]:
        model, precision = encoder.model, resolve(self.precision)
        if self.scorer in ("likelihood", "surprisal"):
            method = likelihood.check_method(model, self.method)
            for tokens, values in likelihood.token_log_probs(encoder, inputs, method, precision):
                item: Item = {"score": likelihood.text_score(values, method), "token_count": len(values)}
                if self.scorer == "surprisal":
                    item |= likelihood.token_scores(model, tokens, values)._asdict() | {"surprisal": (-values).tolist()}
                yield item
        elif self.scorer == "continuation":
            yield from ({"score": value} for value in spans.continuation_scores(model, inputs, precision))
        elif self.scorer == "candidates":
            for scores in spans.candidate_scores(model, inputs, precision):
                yield {"score": float(scores.max()), "scores": scores.tolist()}
        elif self.scorer == "embedding":
            for vector in representations.pooled(encoder, inputs, self.pooling, precision):
                yield {"score": float(np.linalg.norm(vector)), "embedding": vector.tolist()}
        elif self.scorer == "classes":
            for row in map(np.exp, representations.class_log_probs(encoder, inputs, "sequence", precision)):
                by_label = dict(zip(model.labels, row.tolist(), strict=True))
                yield {
                    "score": float(row.max()),
                    "label": model.labels[row.argmax()],
                    "probabilities": by_label,
                }
        else:
            for found in representations.answers(encoder, inputs, precision):
                yield {
                    "score": found.probability,
                    "answer": found.text,
                    "start": found.start,
                    "end": found.end,
                }

    def run(self, workdir: Workdir) -> Result:
        corpus = open_corpus(self.data, self.column, self.select())
        total = sum(1 for _ in self._inputs(corpus)) if corpus.source.paths else None
        model = self.load_model()
        likelihoods = self.scorer in ("likelihood", "surprisal")
        protocol = likelihood.check_method(model, self.method) if likelihoods else self.scorer
        new_encoder = functools.partial(Encoder, model, self.truncate, likelihoods and model.causal)
        if total and self.scorer not in ("continuation", "candidates"):
            collections.deque(new_encoder()(self._inputs(corpus)), 0)  # fail before the long part
        workdir.begin(model=provenance(model), data=corpus.source.provenance)
        scores, truncated = array.array("d"), []

        def scored(chunk: list[Any]) -> dict[str, Any]:
            encoder = new_encoder()
            with progress.expecting(len(chunk)):
                return {"items": list(self._scores(encoder, chunk)), "truncated": encoder.truncated}

        def items() -> Iterator[Item]:
            size = _CHUNK_OF_EMBEDDINGS if self.scorer == "embedding" else _CHUNK
            for chunk, stored in resuming.in_chunks(workdir.checkpoints, self._inputs(corpus), size, scored, total):
                truncated.append(stored["truncated"])
                for given, item in zip(chunk, stored["items"], strict=True):
                    scores.append(item["score"])
                    yield ({"text": given} if isinstance(given, str) else {"text": given[0], "second": given[1]}) | item

        workdir.stage_items(items())
        name, values = _SCORES[self.scorer], np.array(scores)
        mean = inference.estimate(sample.mean(np.nan_to_num(values), weights=np.isfinite(values)))
        counts = {"items": len(scores), "skipped": corpus.empty_cells, "truncated": sum(truncated)}
        result = Result("Scores", protocol, {name: mean}, counts, {"used": resolve(self.precision)})
        result.partial = corpus.selection.partial
        result.figures.append(plots.histogram(name, values))
        result.weaknesses.append("The metric is a plain mean over texts. A summed likelihood falls with length.")
        return result
