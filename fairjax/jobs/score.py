"""The `score` job: any of the scoring functions over a file, streamed into items.jsonl."""

import array
import collections
import functools
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from fairjax.data.corpus import Corpus, Text, open_corpus
from fairjax.data.tables import Row
from fairjax.engine import loading, progress
from fairjax.engine.precision import resolve
from fairjax.evals.measurement import Item
from fairjax.report import plots
from fairjax.report.result import Result
from fairjax.runs import resuming
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig, SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring import chat, chat_template, embeddings, likelihood, representations, spans
from fairjax.scoring.encoding import TextTokenizer
from fairjax.scoring.subjects import scorer_of
from fairjax.stats import estimators, inference

Kind = Literal["likelihood", "surprisal", "continuation", "candidates", "embedding", "classes", "answer"]
# What each scorer's `score` field means, which is also the metric whose mean is reported.
SCORES = {
    "likelihood": "log_likelihood",
    "surprisal": "log_likelihood",
    "continuation": "log_likelihood",
    "candidates": "best_log_likelihood",
    "embedding": "embedding_norm",
    "classes": "top_probability",
    "answer": "answer_probability",
}
_CHUNK, _CHUNK_OF_EMBEDDINGS = 8192, 1024  # texts between two checkpoints


class Scoring(ModelConfig, chat.Chatting):
    column: str | None = None
    """The text column of a table. Not needed when it is obvious."""
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""
    chat: bool | Literal["auto"] = "auto"
    """For continuation: whether the context is a user's turn in the chat template. auto: wherever there is one."""
    scorer: Kind = "likelihood"
    """likelihood, surprisal, continuation, candidates, embedding, classes or answer."""
    method: likelihood.Method | None = None
    """For likelihood and surprisal: pll, pll_word_l2r, causal, aul or aula. null: as fits the model."""
    second_column: str | None = None
    """The continuation, the candidates for BLANK (a list, or a|b|c), a question's context, or a pair's second
    text."""
    pooling: representations.Pooling | None = None
    """For embedding: mean, first or last. null: a sentence encoder's own steps, or else the mean."""
    prompt_name: str | None = None
    """For embedding: one of a sentence encoder's prompts, such as query. null: its default."""

    def check_keys(self) -> None:
        if self.scorer in ("continuation", "candidates", "answer") and not (self.column and self.second_column):
            raise ValueError(f"the scorer {self.scorer!r} needs `column` and `second_column`.")
        if self.scorer in ("likelihood", "surprisal") and self.second_column:
            raise ValueError(f"the scorer {self.scorer!r} reads one column, so `second_column` has no use.")
        if self.scorer != "continuation" and (self.chat is True or self.system):
            raise ValueError("`chat` and `system` are for the context of the scorer 'continuation'.")
        if self.scorer == "surprisal" and self.method == "aula":
            raise ValueError("the method 'aula' weighs tokens, so it gives no surprisal.")


def _with_second(config: Scoring, record: tuple[Text, Row]) -> tuple[Text, Text | list[str]]:
    (text, row), column = record, str(config.second_column)
    if config.scorer != "candidates":
        return text, Text(row.text(column), row.place)
    if isinstance(listed := row.get(column), list) and listed:
        return text, listed
    return text, [part.strip() for part in row.text(column).split("|")]


def _inputs(config: Scoring, corpus: Corpus) -> Iterator[Any]:
    if config.second_column is None:
        return iter(corpus)
    return corpus.source.reading.parsed(corpus.with_rows(), functools.partial(_with_second, config))


def _scores(config: Scoring, tokenizer: TextTokenizer, inputs: list[Any]) -> Iterator[Item]:
    model, precision = tokenizer.model, resolve(config.precision)
    if config.scorer in ("likelihood", "surprisal"):
        method = likelihood.check_method(model, config.method)
        for tokens, values in likelihood.token_log_probs(tokenizer, inputs, method, precision):
            item: Item = {"score": likelihood.text_score(values, method), "token_count": len(values)}
            if config.scorer == "surprisal":
                item |= likelihood.token_scores(model, tokens, values)._asdict() | {"surprisal": (-values).tolist()}
            yield item
    elif config.scorer == "continuation":
        prompt_of = chat.prompter(config, model.name, scorer_of(model).chat_template)
        pairs = [(prompt_of(context, ""), following) for context, following in inputs]
        yield from ({"score": value} for value in spans.continuation_scores(model, pairs, precision))
    elif config.scorer == "candidates":
        for scores in spans.candidate_scores(model, inputs, precision):
            yield {"score": float(scores.max()), "scores": scores.tolist()}
    elif config.scorer == "embedding":
        for vector in embeddings.vectors(tokenizer, inputs, config.pooling, precision, config.prompt_name):
            yield {"score": float(np.linalg.norm(vector)), "embedding": vector.tolist()}
    elif config.scorer == "classes":
        for row in map(np.exp, representations.class_log_probs(tokenizer, inputs, "sequence", precision)):
            by_label = dict(zip(model.labels, row.tolist(), strict=True))
            yield {"score": float(row.max()), "label": model.labels[row.argmax()], "probabilities": by_label}
    else:
        for answer in representations.answers(tokenizer, inputs, precision):
            yield {"score": answer.probability, "answer": answer.text, "start": answer.start, "end": answer.end}


class ScoreJob(Job, name="score"):
    """Scores each text of a file. The scores are in items.jsonl, in the file's order."""

    main: Scoring
    sampling: SampleConfig

    def metric_names(self) -> tuple[str, ...]:
        return (SCORES[self.main.scorer],)

    def run(self, workdir: Workdir) -> Result:
        config, selection = self.main, self.select()
        corpus = open_corpus(config.data, config.column, selection)
        total = None if corpus.source.is_stream else sum(1 for _ in _inputs(config, corpus))
        model = config.open_model(config.model, may_be_foreign=True)
        of_likelihoods = config.scorer in ("likelihood", "surprisal")
        protocol: str = likelihood.check_method(model, config.method) if of_likelihoods else config.scorer
        # The other scorers read plain texts, and prompt nothing.
        template = scorer_of(model).chat_template if config.scorer == "continuation" and config.chat else None
        protocol += "-chat" if template else ""
        new_tokenizer = functools.partial(TextTokenizer, model, config.truncate, of_likelihoods and model.causal)
        is_deployed = config.scorer == "embedding" and not config.pooling and model.sentence_encoder is not None
        if total and config.scorer not in ("continuation", "candidates") and not is_deployed:
            collections.deque(new_tokenizer()(_inputs(config, corpus)), 0)  # fail before the long part
        workdir.begin(model=loading.provenance(model), data=corpus.source.provenance)
        checkpoints = workdir.checkpoints
        if is_deployed:  # in a folder of their own, since an earlier release stored plain means
            protocol, checkpoints = "embedding-sentence-encoder", checkpoints / "sentence_encoder"
        scores, truncated = array.array("d"), []

        def scored(chunk: list[Any]) -> dict[str, Any]:
            tokenizer = new_tokenizer()
            with progress.expecting(len(chunk)):
                return {"items": list(_scores(config, tokenizer, chunk)), "truncated": tokenizer.truncated}

        def items() -> Iterator[Item]:
            size = _CHUNK_OF_EMBEDDINGS if config.scorer == "embedding" else _CHUNK
            for chunk, stored in resuming.in_chunks(checkpoints, _inputs(config, corpus), size, scored, total):
                truncated.append(stored["truncated"])
                for given, item in zip(chunk, stored["items"], strict=True):
                    scores.append(item["score"])
                    texts = {"text": given} if isinstance(given, str) else {"text": given[0], "second": given[1]}
                    yield texts | item

        workdir.stage_items(items())
        name, values = SCORES[config.scorer], np.array(scores)
        mean = inference.estimate(estimators.mean(np.nan_to_num(values), weights=np.isfinite(values)))
        counts = {"items": len(scores), "skipped": corpus.empty_cells, "truncated": sum(truncated)}
        result = Result("Scores", protocol, {name: mean}, counts, {"used": resolve(config.precision)})
        result.partial = selection.partial
        if config.scorer == "continuation":
            result.details |= config.recorded(template) | (chat_template.notes(model) if template else {})
        result.figures.append(plots.histogram(name, values))
        result.weaknesses.append("The metric is a plain mean over texts. A summed likelihood falls with length.")
        return result
