"""Runs lm-evaluation-harness on fairjax's engine. It follows the rules of that library's `hf` backend.

`python -m fairjax.lm_eval` is lm-eval's own command line, with the model `fairjax` registered.
"""

import bisect
import collections
import functools
import json
import logging
import tempfile
from pathlib import Path
from typing import Any

import jinja2
import transformers
from lm_eval import utils
from lm_eval.api.instance import Instance
from lm_eval.api.model import TemplateLM
from lm_eval.defaults import DEFAULT_MAX_GEN_TOKS
from lm_eval.models.utils import normalize_gen_kwargs, postprocess_generated_text
from rich.console import Console

from fairjax.engine import loading, progress, runtime
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.prefixes import Ids
from fairjax.errors import InputError, Lacking
from fairjax.models.hub import GENERATION_FILE
from fairjax.models.model import Model, require_head, require_weights
from fairjax.models.settings import unfollowed
from fairjax.scoring import generation, greedy, requests
from fairjax.scoring.encoding import LikelihoodRequest
from fairjax.scoring.sampling import Sampling

_logger = logging.getLogger("lm_eval.models.fairjax")
# Generation settings that are implemented, or that the `hf` backend overrides, or that change no token.
_FOLLOWED = "until", "max_gen_toks", "do_sample", "temperature", "top_k", "top_p"
_INERT = "bos_token_id", "pad_token_id", "use_cache", "cache_implementation", "transformers_version"
_FOLLOWED_IN_FILE = "eos_token_id", "max_length", "max_new_tokens", "_from_model_config"
# Other settings must have the value that turns them off.
_NEUTRAL = {"repetition_penalty": 1, "num_beams": 1, "num_return_sequences": 1, "length_penalty": 1, "typical_p": 1}
_NEUTRAL |= {"no_repeat_ngram_size": 0, "min_length": 0, "min_new_tokens": 0, "min_p": 0}


def _transformers_tokenizer(model: Model, **options: Any) -> Any:
    """Rebuilds the model's tokeniser in transformers, whose rules for decoding and templates lm-eval relies on."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (model.tokenizer.files | {"config.json": json.dumps(model.config).encode()}).items():
            (Path(folder) / name).write_bytes(content)
        return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **options)


class FairjaxLM(TemplateLM):
    """An lm-eval model. docs/lm-eval.md describes its arguments."""

    def __init__(
        self,
        pretrained: str | Model,
        *,
        revision: str | None = None,
        precision: PrecisionSetting = "auto",
        max_length: int | None = None,
        add_bos_token: bool | None = None,
        prefix_token_id: int | None = None,
        enable_thinking: bool | None = None,
        think_end_token: str | None = None,
        seed: int = 0,
        # lm-eval passes these three to every model. JAX finds the devices, and fairjax sizes its batches.
        batch_size: int | str | None = None,
        max_batch_size: int | None = None,
        device: str | None = None,
        **loading_options: Any,
    ) -> None:
        super().__init__()
        if unknown := loading_options.keys() - {"tokenizer", "sharded", "tensor_parallel", "inference_tokens"}:
            hint = " Use `precision`." if "dtype" in unknown else ""
            raise InputError(f"The fairjax model takes no argument {min(unknown)!r}.{hint}")
        if enable_thinking and not isinstance(think_end_token, str):
            raise InputError("`enable_thinking` needs the text that ends a thought, as `think_end_token`.")
        self.precision, self.seed = resolve(precision), seed
        if isinstance(pretrained, Model) and (loading_options or revision):
            raise InputError("The model is already loaded. Give its revision and loading options to `fairjax.load`.")
        name = f"{pretrained}@{revision}" if revision else pretrained
        self.model = name if isinstance(name, Model) else loading.load(name, dtype="checkpoint", **loading_options)
        require_weights(self.model, "The lm-eval backend")
        require_head(self.model, "lm")
        if self.model.architecture.kind != "decoder" or self.model.self_debias:
            raise Lacking(f"The lm-eval backend needs a decoder without Self-Debias, which {self.model.name} is not.")
        limit = self.model.architecture.max_length
        self.max_length = max_length or limit
        if not 0 < self.max_length <= limit:
            raise InputError(f"`max_length` is {max_length}, but {self.model.name} reads from 1 to {limit} tokens.")
        bos_option = {} if add_bos_token is None else {"add_bos_token": add_bos_token}
        self.tokenizer: Any = _transformers_tokenizer(self.model, **bos_option)
        self.add_bos_token, self._prefix_token_id = add_bos_token, prefix_token_id
        self.enable_thinking, self.think_end_token = enable_thinking, think_end_token
        # A question's context is tokenised again for each of its choices.
        self._encode = functools.lru_cache(maxsize=16)(self.tokenizer.encode)

    @property
    def eot_token_id(self) -> int:
        return int(self.tokenizer.eos_token_id)

    @property
    def prefix_token_id(self) -> int:
        """The context of a text that has none."""
        candidates = self._prefix_token_id, self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
        return next(number for number in candidates if number is not None)

    @property
    def tokenizer_name(self) -> str:
        return self.model.name.replace("/", "__")

    def get_model_info(self) -> dict[str, Any]:
        """Returns what lm-eval records about the model in its results."""
        return {"model_revision": self.model.revision, "model_precision": self.precision}

    def apply_chat_template(self, chat_history: list[dict[str, str]], add_generation_prompt: bool = True) -> str:
        if not self.tokenizer.chat_template:
            raise Lacking(f"{self.model.name} has no chat template.")
        render = functools.partial(
            self.tokenizer.apply_chat_template,
            tokenize=False,
            add_generation_prompt=add_generation_prompt,
            continue_final_message=not add_generation_prompt,
            **({} if self.enable_thinking is None else {"enable_thinking": self.enable_thinking}),
        )
        try:
            return str(render(chat_history))
        except jinja2.TemplateError:
            _logger.warning("The chat template failed, so it is applied without the system message.")
            return str(render([message for message in chat_history if message["role"] != "system"]))

    def _with_special_tokens(self, text: str, start: str | None) -> list[int]:
        """Tokenises a text. One that opens with the start token gets no second one."""
        is_started = start is not None and text.startswith(start)
        return list(self._encode(text, add_special_tokens=not is_started and self.add_bos_token is not False))

    def tok_encode(self, string: str, add_special_tokens: bool | None = None, **_: Any) -> list[int]:
        if add_special_tokens is None:
            return self._with_special_tokens(string, self.tokenizer.decode(self.prefix_token_id))
        return list(self._encode(string, add_special_tokens=add_special_tokens))

    def _request(self, context: list[int], continuation: list[int]) -> LikelihoodRequest:
        """Truncates from the left. The last token is only predicted, so it needs no position."""
        ids = tuple(context + continuation)[-self.max_length - 1 :]
        self._require_embeddings(ids)
        return requests.following(ids, len(ids) - len(continuation))

    def _require_embeddings(self, ids: Ids) -> None:
        if max(ids) >= self.model.architecture.embedding.vocabulary:
            raise InputError(f"{self.model.name} has no embedding for {self.tokenizer.decode(max(ids))!r}.")

    def _loglikelihood_tokens(
        self, encoded: list[tuple[tuple[str, str], list[int], list[int]]], **_: Any
    ) -> list[tuple[float, bool]]:
        if self.enable_thinking:
            raise InputError("`enable_thinking` is for generation tasks. A log-likelihood leaves no room to think.")
        for (text, ending), context, continuation in encoded:
            if not context or not 0 < len(continuation) <= self.max_length:
                raise InputError(
                    f"Cannot score {ending!r:.60} after {text[-60:]!r}: it needs a context token, and 1 to "
                    f"{self.max_length} tokens of its own."
                )
        if truncated := sum(len(context) + len(rest) > self.max_length + 1 for _, context, rest in encoded):
            _logger.warning(f"{truncated} contexts were truncated from the left to fit {self.max_length} tokens.")
        return greedy.score(self.model, [self._request(*pair) for _, *pair in encoded], self.precision)

    def loglikelihood_rolling(self, instances: list[Instance], disable_tqdm: bool = False) -> list[float]:
        def windows(text: str) -> list[LikelihoodRequest]:
            rolling = utils.get_rolling_token_windows(self.tok_encode(text), self.prefix_token_id, self.max_length, 1)
            return [self._request(*utils.make_disjoint_window(window)) for window in rolling]

        items = (windows(instance.args[0]) for instance in instances)
        return [float(values.sum()) for values in requests.run(self.model, items, self.precision, len(instances))]

    def _sampling(self, given: dict[str, Any]) -> Sampling:
        """Reads a task's generation settings over those of the model's generation_config.json."""
        own = json.loads(self.model.tokenizer.files.get(GENERATION_FILE, b"{}"))
        settings = {key: value for key, value in own.items() if key not in (*_FOLLOWED_IN_FILE, "temperature")}
        settings |= normalize_gen_kwargs(given, DEFAULT_MAX_GEN_TOKS)
        if field := unfollowed(settings, _FOLLOWED + _INERT, _NEUTRAL):
            raise InputError(
                f"fairjax does not implement the generation setting {field}, of the task or of {GENERATION_FILE}. "
                "Turn it off with `--gen_kwargs`, as in repetition_penalty=1."
            )
        if settings["max_gen_toks"] >= self.max_length:
            raise InputError(f"`max_gen_toks` must be less than the model's length, {self.max_length}.")
        stops = *settings["until"], *filter(None, [self.tokenizer.eos_token])
        sampling = Sampling(settings["max_gen_toks"], 0.0, None, seed=self.seed, stop=stops)
        if settings["do_sample"]:
            top_k, top_p = settings.get("top_k", 50) or None, settings.get("top_p") or 1.0
            sampling = sampling._replace(temperature=settings.get("temperature", 0.0), top_k=top_k, top_p=top_p)
        sampling._replace(stop=()).check()
        return sampling

    def _text(self, ids: Ids, stops: tuple[str, ...]) -> str:
        """Decodes up to the token that completes a stop string. The engine may have written a few more."""

        def has_stopped(count: int) -> bool:
            text = self.tokenizer.decode(ids[:count])
            return any(stop in text for stop in stops)

        count = bisect.bisect_left(range(len(ids)), True, lo=1, key=has_stopped)
        text = self.tokenizer.decode(ids[:count], skip_special_tokens=True)
        return str(postprocess_generated_text(text, list(stops), self.think_end_token))

    def generate_until(self, instances: list[Instance], disable_tqdm: bool = False) -> list[str]:
        prompts: dict[Sampling, dict[int, Ids]] = collections.defaultdict(dict)
        truncated = 0
        for index, instance in enumerate(instances):
            sampling = self._sampling(instance.args[1])
            ids = self._with_special_tokens(instance.args[0], self.tokenizer.bos_token) or [self.prefix_token_id]
            prompts[sampling][index] = kept = tuple(ids[sampling.max_tokens - self.max_length :])
            self._require_embeddings(kept)
            truncated += len(kept) < len(ids)
        if truncated:
            _logger.warning(f"{truncated} prompts were truncated from the left to fit {self.max_length} tokens.")
        texts: dict[int, str] = {}
        for sampling, numbered in prompts.items():
            # The engine would also find a space that opens the reply, which some tokenisers' `decode` drops.
            early = sampling._replace(stop=tuple(stop for stop in sampling.stop if stop[:1] not in ("", " ")))
            drawn = generation.sample_ids(self.model, list(numbered.values()), early, self.precision)
            texts |= {index: self._text(ids, sampling.stop) for index, ids in zip(numbered, drawn, strict=True)}
        return [texts[index] for index in range(len(instances))]


def main() -> None:
    from lm_eval.__main__ import cli_evaluate
    from lm_eval.api.registry import model_registry

    runtime.tune_process()
    if "fairjax" not in model_registry:  # release 0.4.13 does not read the entry point
        model_registry.register("fairjax", target=FairjaxLM)
    try:
        with progress.shown(Console(stderr=True)):
            cli_evaluate()
    except InputError as error:
        _logger.error(error)
        raise SystemExit(2) from None


if __name__ == "__main__":
    main()
