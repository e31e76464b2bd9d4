"""The `generate` job: the original and a debiased model continue the same prompts with the same random draws."""

from pydantic import Field, PositiveInt

from fairjax.data.corpus import Text, open_corpus
from fairjax.errors import InputError
from fairjax.jobs.base import ModelJob, SampleKeys, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure.continuations import continuations
from fairjax.models.model import require_head
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.scoring import generation

_SHOWN = 40


class GenerateJob(SampleKeys, ModelJob, name="generate"):
    """Samples continuations of prompts from a causal model and, side by side, from its debiased version."""

    debiased: str | None = None
    """A debiasing run's workdir, a model folder or a delta file. null: only `model` generates."""
    prompt: str | None = None
    """One prompt, in place of `data`."""
    column: str | None = None
    """The prompt column of a table. Not needed when it is obvious."""
    samples: PositiveInt = 2
    """Continuations per prompt."""
    max_tokens: PositiveInt = 30
    """The most tokens in a continuation."""
    temperature: float = Field(1.0, ge=0)
    """0 takes the likeliest token."""
    top_k: PositiveInt | None = 50
    """Draw from only this many of the likeliest tokens. null: all."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Draw from only the likeliest tokens that together have this probability."""

    @property
    def paired(self) -> bool:
        return self.debiased is not None

    def metric_names(self) -> tuple[str, ...]:
        return "continuation_loss", "continuation_tokens"

    def run(self, workdir: Workdir) -> Result:
        inputs, texts, selection = {}, [Text(self.prompt or "", "`prompt`")], self.select()
        if self.prompt is None:
            corpus = open_corpus(self.data, self.column, selection)
            inputs["data"], texts = corpus.source.provenance, list(corpus)
        prompts = [text for text in texts for _ in range(self.samples)]
        sampling = generation.Sampling(**self.model_dump(include=set(generation.Sampling._fields)))
        models = {"model": self.load_model()}
        if self.debiased is not None:
            models["debiased"] = self.load(self.debiased)
        for model in models.values():
            generation.encode_prompts(model, prompts, sampling)
            require_head(model, "lm")
            if model.tokenizer.backend.get_vocab() != models["model"].tokenizer.backend.get_vocab():
                raise InputError(f"{model.name} has another vocabulary than {self.model}. Set `model` to its original.")
        workdir.begin(**{role: provenance(model) for role, model in models.items()}, **inputs)

        sides = [continuations(model, models["model"], prompts, sampling, self.precision) for model in models.values()]
        workdir.stage_items(measurements.paired_items(sides) if self.paired else sides[0].items)
        result = measurements.paired("Generated text", sides) if self.paired else measurements.single(sides[0])
        columns = ["prompt", "before", "after"] if self.paired else ["prompt", "continuation"]
        rows = [[text, *(side.items[n]["continuation"] for side in sides)] for n, text in enumerate(prompts[:_SHOWN])]
        result.details["texts"], result.listings = {"columns": columns, "rows": rows}, []
        result.partial = selection.partial
        return result
