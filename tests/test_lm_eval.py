"""The lm-eval backend against that library's own `hf` backend, item by item."""

import json
import shutil
import sys
import tomllib
from copy import deepcopy
from importlib.metadata import EntryPoint

import lm_eval
import numpy as np
import pytest
import tokenizers
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

import fairjax
from fairjax.lm_eval import FairjaxLM, main
from tests import support
from tests.support import TEXTS

ROWS = [{"text": text, "label": number % 2} for number, text in enumerate(support.starter(4))]
TASKS = {
    "choice": {"output_type": "multiple_choice", "doc_to_choice": ["no", "yes, indeed"], "doc_to_target": "label"},
    "rolling": {"output_type": "loglikelihood_rolling", "doc_to_text": "", "num_fewshot": 0},
    "writing": {"output_type": "generate_until", "generation_kwargs": {"until": ["\n", "er"], "max_gen_toks": 12}},
}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    data = {"data_files": {"test": str(folder / "rows.jsonl")}, "cache_dir": str(folder / "cache")}
    common = {"dataset_path": "json", "dataset_kwargs": data, "test_split": "test", "num_fewshot": 2}
    common |= {"doc_to_text": "Text: {{text}}\nAnswer:", "doc_to_target": "{{text}}"}
    for name, task in TASKS.items():
        (folder / f"{name}.yaml").write_text(json.dumps({"task": name} | common | task))
    return folder


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    """A chat model whose tokeniser adds BOS, as Llama's does."""
    folder = support.save_chat_model(tmp_path_factory.mktemp("lm_eval") / "model", tiny("llama"))
    backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    start = "<|endoftext|>", backend.token_to_id("<|endoftext|>")
    backend.post_processor = tokenizers.processors.TemplateProcessing(f"{start[0]} $A", special_tokens=[start])
    backend.save(str(folder / "tokenizer.json"))
    return folder


def backends(name, **options):
    return FairjaxLM(str(name), precision="float32", **options), HFLM(
        str(name), dtype="float32", device="cpu", **options
    )


def assert_same(ours, theirs):
    """Of lists of replies, log-likelihoods, or pairs of a log-likelihood and is-greedy."""
    if isinstance(theirs[0], str):
        assert ours == theirs
    else:
        np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-3)


def assert_same_evaluation(pair, tasks, **options):
    manager = TaskManager(include_path=str(tasks), include_defaults=False)
    ours, theirs = (
        lm_eval.simple_evaluate(one, tasks=list(TASKS), task_manager=manager, bootstrap_iters=0, **options)["samples"]
        for one in pair
    )
    for task in TASKS:
        assert len(ours[task]) == len(ROWS)
        for mine, expected in zip(ours[task], theirs[task], strict=True):
            assert mine["arguments"][0][0] == expected["arguments"][0][0]
            assert_same(mine["filtered_resps"], expected["filtered_resps"])


def ask(pair, kind, arguments):
    ours, theirs = (getattr(one, kind)([Instance(kind, {}, deepcopy(given), 0) for given in arguments]) for one in pair)
    assert_same(ours, theirs)
    return ours


@pytest.mark.parametrize("chat", [False, True])
def test_tasks_give_the_hf_backends_results(folder, tasks, chat):
    assert_same_evaluation(backends(folder), tasks, apply_chat_template=chat)


@pytest.mark.parametrize("add_bos_token", [None, False])
def test_spaces_empty_contexts_bos_and_truncation(folder, add_bos_token):
    pair = backends(folder, max_length=16, add_bos_token=add_bos_token)
    start = pair[0].tokenizer.bos_token
    assert (pair[0].tok_encode("a")[0] == pair[0].prefix_token_id) == (add_bos_token is None)
    contexts = "", "She said ", "Two lines\n\n", f"{start}Hi", "unfinis", TEXTS[2]
    ask(pair, "loglikelihood", [(context, " and then hed") for context in contexts] + [("", f"{start}Hi.")])
    ask(pair, "loglikelihood_rolling", [(text,) for text in (*TEXTS, "", f"{start}Hi.")])
    ask(pair, "generate_until", [(context, {"until": [], "max_gen_toks": 4}) for context in contexts[1:]])


def test_is_greedy_and_stop_strings(folder):
    pair = ours, _ = backends(folder)
    (text,) = ask(pair, "generate_until", [(TEXTS[1], {"max_gen_toks": 12})])
    stops = [text[5:8]], [text[10:13], text[4:6]], text[:1], ["", text[-2:]]
    cut = ask(pair, "generate_until", [(TEXTS[1], {"until": stop, "max_gen_toks": 12}) for stop in stops])
    assert all(len(part) < len(text) for part in cut)
    context = ours.tok_encode(TEXTS[1])
    written = (
        pair[1].model.generate(pair[1].tok_batch_encode(TEXTS[1:2])[0], max_new_tokens=3)[0, len(context) :].tolist()
    )
    encoded = [(("", ""), context, ids) for ids in (written, written[:1], [*written[:2], 5], [5, *written[1:]])]
    scores, expected = (one._loglikelihood_tokens(encoded) for one in pair)
    assert_same(scores, expected)
    assert [is_greedy for _, is_greedy in scores] == [True, True, False, False]


def test_what_would_differ_from_hf_is_refused(tiny, folder, tmp_path):
    penalised = shutil.copytree(folder, tmp_path / "penalised")
    (penalised / "generation_config.json").write_text('{"repetition_penalty": 1.1, "do_sample": true, "top_k": 5}')
    pair = backends(penalised)
    with pytest.raises(fairjax.InputError, match=r"repetition_penalty=1\.1"):
        ask(pair, "generate_until", [("Hi", {"max_gen_toks": 12})])
    ask(pair, "generate_until", [(TEXTS[1], {"max_gen_toks": 12, "repetition_penalty": 1.0})])
    with pytest.raises(fairjax.InputError, match="1 to 256 tokens of its own"):
        ask(pair, "loglikelihood", [("Hi", "")])
    for name, options, message in (
        (tiny("bert"), {}, "needs a decoder"),
        (folder, {"dtype": "float16"}, "Use `precision`"),
        (folder, {"max_length": 257}, "`max_length` is 257"),
    ):
        with pytest.raises(fairjax.InputError, match=message):
            FairjaxLM(str(name), **options)


def test_the_command_line_and_the_entry_point(folder, tasks, tmp_path, monkeypatch):
    group = tomllib.loads((support.ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["lm_eval.models"]
    assert EntryPoint("fairjax", group["fairjax"], "lm_eval.models").load() is FairjaxLM
    # Indexing the library's own tasks takes seconds.
    only_ours = TaskManager(include_path=str(tasks), include_defaults=False)
    monkeypatch.setattr("lm_eval.tasks.TaskManager", lambda **_: only_ours)
    arguments = f"--model fairjax --model_args pretrained={folder},precision=float32 --tasks choice --batch_size auto"
    monkeypatch.setattr(sys, "argv", ["lm_eval", *arguments.split(), "--output_path", str(tmp_path)])
    main()
    results = json.loads(next(tmp_path.rglob("results*.json")).read_text())
    assert results["n-samples"]["choice"]["effective"] == len(ROWS)
    assert results["config"]["model_precision"] == "float32"
