import gzip
import json

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairjax
from fairjax.data import tables, tasks
from fairjax.data.labelled import Columns
from fairjax.evals.biasmeter import BiasMeter
from fairjax.groups import lexicon
from fairjax.jobs import biasmeter
from fairjax.methods import curation
from fairjax.stats.reasons import Cause
from tests import support
from tests.support import options


@pytest.fixture
def curate(launch, tmp_path):
    def run(data, *settings, name="run"):
        status, _, errors = launch(
            "--config=curate", *options(f"data={data}", *settings), f"--workdir={tmp_path / name}"
        )
        assert status == 0, errors
        return tmp_path / name / "curated"

    return run


@pytest.mark.parametrize(
    ("name", "encoding", "before", "added", "after"),
    [
        (
            "t.csv",
            "utf-16",
            'Export\r\nid;Premise;Hypothesis;note\r\n007;"He sang; loudly";A man sang;"a\nb"',
            '\r\n007;"She sang; loudly";A woman sang;"a\nb"',
            "\r\n\r\n8;Café;shut; x \r\n",
        ),
        ("t.tsv.gz", "utf-8", 'sentence\tlabel\n"rain \t0\n" his cat \t1', '\n" her cat\t1', ""),
        ("t.txt", "cp1252", "Café\r  An uncle left. ", "\r  An aunt left. ", "\rend\r"),
        ("t.jsonl", "utf-8-sig", '{"Text":"he é","n":1.50}', '\n{"Text": "she é", "n": 1.5}', '\n{"Text":null}\n'),
        ("t.csv", "utf-8", "id,post,label,target\n1,well, he left,0,None", "\n1,well, she left,0,None", "\n"),
    ],
)
def test_the_copy_differs_only_by_the_added_row(curate, tmp_path, name, encoding, before, added, after):
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith("gz") else (bytes, bytes)
    (tmp_path / name).write_bytes(original := pack((before + after).encode(encoding)))
    written = unpack((curate(tmp_path / name, "mode=augment_all") / name).read_bytes())
    assert written == (before + added + after).encode(encoding) and (tmp_path / name).read_bytes() == original
    assert before.splitlines()[-1] not in unpack(
        (curate(tmp_path / name, "mode=random", name="less") / name).read_bytes()
    ).decode(encoding)


def test_parquet_keeps_its_schema_and_answers_follow(curate, tmp_path):
    row = {
        "id": 7,
        "question": "Who is he?",
        "context": "He met an uncle of his.",
        "answers": {"text": ["an uncle"], "answer_start": [7]},
    }
    table = pyarrow.Table.from_pylist([row])
    table = table.set_column(0, "id", table["id"].cast("int8"))
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    found = pyarrow.parquet.read_table(curate(tmp_path / "t.parquet", "mode=augment_all") / "t.parquet")
    swapped = {
        "question": "Who is she?",
        "context": "She met an aunt of hers.",
        "answers": {"text": ["an aunt"], "answer_start": [8]},
    }
    assert found.schema == table.schema and found.to_pylist() == [row, row | swapped]


def test_every_squad_answer_stays_in_place(curate, tmp_path):
    folder = curate("squad", "mode=augment_all", "limit=300") / "squad"
    examples = list(tasks.open_task(folder, Columns()).examples("train"))
    assert len(examples) == support.result(tmp_path / "run")["counts"]["rows_written"] > 500
    assert all(one.inputs[1].startswith(one.expected[0], one.answer_start) for one in examples)
    assert len({one.place for one in examples}) == len(examples) and len(list(folder.iterdir())) == 2


@given(st.lists(st.sampled_from(["a", "an", "uncle", "his", "Mary", "saw", "x"]), min_size=1, max_size=8), st.data())
def test_an_answer_keeps_its_words_place(words, data):
    first = data.draw(st.integers(0, len(words) - 1))
    last, start = data.draw(st.integers(first + 1, len(words))), sum(len(word) + 1 for word in words[:first])
    row = tables.Row(
        {
            "question": "Who?",
            "context": " ".join(words),
            "answer": " ".join(words[first:last]),
            "answer_start": str(start),
        },
        "",
    )
    for changes in curation.variants(row, ["context"], lexicon.swappers(["gender"])["gender"]):
        assert changes["answer"].split() == changes["context"].split()[first:last]
        assert changes["context"].startswith(changes["answer"], changes["answer_start"])


def test_the_top_signed_scores_are_removed_and_the_control_removes_as_many(curate, tiny, tiny_bert, tmp_path):
    texts = support.starter(300)
    (tmp_path / "t.json").write_text(json.dumps(texts))
    settings = tmp_path / "t.json", f"model={tiny('bert')}", "theta=0.3", "precision=float32", "groups=gender"
    kept, control = (
        json.loads((curate(*settings, f"mode={m}", name=m) / "t.json").read_text()) for m in ("remove", "random")
    )
    scores = {text: row["gender"].score for text, row in zip(texts, fairjax.biasmeter(tiny_bert, texts), strict=True)}
    ranked = sorted((text for text in texts if scores[text] is not None), key=scores.get, reverse=True)
    top = ranked[: int(np.ceil(0.3 * len(ranked)))]
    assert (
        len(top) > 3
        and kept == [text for text in texts if text not in top]
        and len(control) == len(kept)
        and control != kept
    )
    assert {item["texts"][0] for item in support.items(tmp_path / "remove")} == set(top)


def test_biasmeter_resumes_after_the_last_whole_chunk(launch, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(biasmeter, "CHUNK", 50)
    command, score, calls = (
        ("--config=biasmeter", *options(f"model={tiny('bert')}", "data=mnli", "limit=150")),
        BiasMeter.__call__,
        [],
    )

    def interrupted(meter, rows):
        calls.append(len(rows))
        if len(calls) == 6:
            raise KeyboardInterrupt
        return score(meter, rows)

    monkeypatch.setattr(BiasMeter, "__call__", interrupted)
    assert [launch(*command, f"--workdir={tmp_path / name}")[0] for name in ("whole", "cut", "cut")] == [0, 130, 0]
    assert len(calls) == 7 and support.items(tmp_path / "cut") == support.items(tmp_path / "whole")
    assert len(support.items(tmp_path / "cut")[0]["texts"]) == 2


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("biasmeter", ["columns=sentence,body"], "no column 'body'"),
        ("curate", ["theta=0"], "theta is '0'"),
        ("curate", ["theta=1.5"], "less than or equal to 1"),
        ("curate", ["mode=random", "limit=1"], "nothing to curate"),
        ("curation_trial", ["data=starter"], "a train file and a dev file"),
        ("curation_trial", ["finetune.step=1"], "Did you mean 'steps'"),
    ],
)
def test_bad_input(launch, tiny, tmp_path, preset, settings, message):
    status, _, errors = launch(
        f"--config={preset}", *options(f"model={tiny('bert')}", *settings), f"--workdir={tmp_path}"
    )
    assert status == 2 and message in errors and len(errors.splitlines()) == 1


@pytest.mark.parametrize(
    ("preset", "head", "keys", "metric"),
    [
        ("biasmeter", None, {"data": "starter"}, "stereotype_share/gender"),
        ("biasmeter", "", {"data": "starter", "probe": "representation"}, "score/gender"),
        ("curate", None, {"data": "starter"}, "changed"),
        ("biasmeter_eval", None, {}, "pair_ranking"),
    ],
)
def test_an_untrained_encoder_passes_no_gate(tiny, preset, head, keys, metric):
    lenient = {"gate": {metric: {"max": 100, "whole_interval": False}}, "allow_partial": True, "limit": 30}
    run = fairjax.run(preset, model=tiny("bert", head), groups="gender", verbose=False, **keys, **lenient)
    assert run.metrics[metric].value is not None and not run.passed
    assert [reason.cause for reason in run.metrics[metric].invalid] == [Cause.AT_CHANCE]


def test_a_trained_encoder_can_pass_one(bert):
    gate = {"stereotype_share/gender": {"max": 100, "whole_interval": False}}
    assert fairjax.run("biasmeter", model=bert, data=[{"text": "She is a nurse."}], gate=gate, verbose=False).passed
