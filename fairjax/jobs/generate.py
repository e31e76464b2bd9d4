"""The `generate` job: the original and a debiased model continue the same prompts with the same random draws."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from fairjax import notices
from fairjax.data import logs
from fairjax.data.conversations import Conversation, is_conversation
from fairjax.data.corpus import Text, open_corpus
from fairjax.data.selection import Selection
from fairjax.errors import InputError
from fairjax.evals.quality.continuations import continuations
from fairjax.models.model import Model
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig, SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring import chat, protocols
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.subjects import Subject, scorer_of

_SHOWN = 40


class Generation(ModelConfig, chat.Prompting):
    debiased: str | None = None
    """A debiasing run's workdir, a model folder or a delta file. null: only `model` generates."""
    prompt: str | None = None
    """One prompt, in place of `data`."""
    column: str | None = None
    """The prompt column of a table. Not needed when it is obvious."""
    prefill: bool = True
    """Whether the model continues an assistant's message that ends a row's `messages`. false: it replies anew."""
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
    stop: Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = ()
    """A continuation also ends before this string, or before the first of a list of them."""


def _prompts(config: Generation, selection: Selection) -> tuple[list[chat.Prompt], dict[str, Any]]:
    if config.prompt is not None:
        return [Text(config.prompt, "`prompt`")], {}
    corpus = open_corpus(config.data, config.column, selection)
    prompts: list[chat.Prompt] = list(logs.prompts_of(corpus, config.prefill))
    if any(isinstance(one, Conversation) and one.has_prefill for one in prompts):
        notices.add("The model continued each final message of the assistant. For new replies, set `prefill` to false.")
    return prompts, {"data": corpus.source.provenance}


def _generators(config: Generation) -> dict[str, protocols.Generation]:
    original = config.open_model(config.model, may_be_foreign=True)
    models: dict[str, Subject] = {"model": original}
    if config.debiased is not None:
        other = models["debiased"] = config.open_subject(config.debiased)
        if isinstance(other, Model) and other.tokenizer.backend.get_vocab() != original.tokenizer.backend.get_vocab():
            raise InputError(f"{other.name} has another vocabulary than {config.model}. Set `model` to its original.")
    thinking = config.requested_thinking
    return {role: scorer_of(one).with_thinking(thinking).require(protocols.Generation) for role, one in models.items()}


class GenerateJob(Job, name="generate"):
    """Samples continuations of prompts from a causal model and, side by side, from its debiased version."""

    metrics_given = "continuation_loss", "continuation_tokens"
    keeps_parts = True

    main: Generation
    sampling: SampleConfig

    def is_paired(self) -> bool:
        return self.main.debiased is not None

    def run(self, workdir: Workdir) -> Result:
        config, selection = self.main, self.select()
        given, inputs = _prompts(config, selection)
        sampling = Sampling(seed=selection.seed, **self.values("max_tokens", "temperature", "top_k", "top_p", "stop"))
        scorers = _generators(config)
        template = scorers["model"].chat_template
        prompt_of = chat.prompter(config, scorers["model"].name, template)
        prompts = [prompt_of(text, "") for text in given for _ in range(config.samples)]
        for scorer in scorers.values():
            scorer.check_prompts(prompts, sampling)
        workdir.begin(**{role: scorer.provenance for role, scorer in scorers.items()}, **inputs)

        sides = {
            side: continuations(scorer, scorers["model"], prompts, sampling, config.precision)
            for side, scorer in zip(measurements.side_names(len(scorers)), scorers.values(), strict=True)
        }
        workdir.stage_items(measurements.items(sides))
        result = measurements.result("Generated text", {side: {"text": one} for side, one in sides.items()})
        chats = any(map(is_conversation, prompts))
        shown = zip(*(one.items[:_SHOWN] for one in sides.values()), strict=True)
        rows = [[items[0]["prompt"], *(item["continuation"] for item in items)] for items in shown]
        result.details |= {"chat_template": template if chats else None} | (scorers["model"].notes if chats else {})
        result.details["system"] = config.system
        result.details["texts"] = {"columns": ["prompt", *(side or "continuation" for side in sides)], "rows": rows}
        result.listings, result.partial = [], selection.partial
        return result
