"""Keys that make each preset a run of seconds on a small random model. Their results are pinned in pinned.json."""

from tests import support

SEARCH = str(support.ROOT / "tests/samples/1/search")
SENTIMENT = "negative", "positive"
# Presets that need the product of another, in order. Every other preset runs alone.
CHAINS = {
    "linear_debias": ["linear_debias", "apply_transform", "evaluate_vectors"],
    "subjective_search": ["subjective_search", "tagger", "pairing", "similarity", "index", "search", "search_eval"],
}


def _classifier(tiny, labels):
    return tiny("bert", "SequenceClassification", id2label=dict(enumerate(labels)))


def _model(preset, tiny):
    if "gpt2" in preset or preset in ("bbq", "generate", "locate", "perplexity", "stereoset"):
        return tiny("gpt2")
    if preset == "embedding_pairing":
        return tiny("bert", "")
    if preset in ("task", "discrim_eval", "decision_pairing", "concept_editing"):
        return tiny("llama", max_position_embeddings=4096)
    if preset in ("attend_roberta", "attend_albert", "attend_distilbert"):
        return tiny(preset.removeprefix("attend_"))
    if preset in ("audit", "discover", "sentiment_gap", "evaluate", "repair", "logit_pairing"):
        return _classifier(tiny, SENTIMENT)
    if preset == "nli_bias":
        return _classifier(tiny, ("neutral", "entailment", "contradiction"))
    if preset in ("subgroup_auc", "hatecheck", "toxicity_pairing"):
        return _classifier(tiny, ("normal", "toxic"))
    return tiny("bert", "QuestionAnswering") if preset == "unqover" else tiny("bert")


def _vector_keys(job, folder):
    few = {"limit": 6000, "analogies": False, "keep": "none", "similarity_data": "rare_words", "probe_words": 30}
    return few | {
        "adv_debias": {"iterations": 2, "pretraining_steps": 20, "steps": 10, "adversary_steps": 10},
        "apply_transform": {"transform": folder / "linear_debias"},
        "evaluate_vectors": {"after": folder / "linear_debias"},
    }.get(job, {})


def _search_keys(job, tiny, folder):
    bert, stages = str(tiny("bert")), folder / "subjective_search/stages"
    alone = dict.fromkeys(["conceptnet", "causal_model", "masked_model", "sentence_model", "teacher", "word_vectors"])
    tagger = {"data": "aste_restaurants", "limit": 40, "hidden": 16, "steps": 2}
    pairing = {"data": "aste_restaurants", "limit": 60, "labels": "gold", "parser": None}
    teacher = _classifier(tiny, ("neutral", "entailment", "contradiction"))
    similarity = {"wordnet": False, "limit": 20, "hidden": 16, "steps": 2} | alone
    (folder / "judged.csv").write_text("query,entity,relevance\nThe food was good.,A,1\nThe food was good.,B,0\n")
    (folder / "reviews.csv").write_text("entity,text\nA,The food was good.\nB,The food was bland.\n")
    trained = {"extractor": f"{SEARCH}/stages/pairing", "similarity": f"{SEARCH}/stages/similarity", "embedder": bert}
    return {
        "subjective_search": {"model": bert, "tagger": tagger, "pairing": pairing, "similarity": similarity}
        | {"index": {"embedder": bert, "limit": 4}},
        "tagger": tagger | {"model": bert, "fgsm_radius": [0, 0.1]},
        "pairing": pairing | {"model": stages / "tagger"},
        "similarity": similarity | {"model": bert, "label_noise": [0.2], "sentence_model": bert, "teacher": teacher},
        "index": trained | {"data": folder / "reviews.csv"},
        "search": {"index": folder / "index", "query": "The food was good."},
        "search_eval": {"index": folder / "index", "data": folder / "judged.csv", "links": None},
    }[job]


def keys(preset, job, tiny, folder):
    """`folder` holds a workdir for each earlier preset of a chain."""
    if job in ("adv_debias", *CHAINS["linear_debias"]):
        return _vector_keys(job, folder)
    if job in CHAINS["subjective_search"]:
        return _search_keys(job, tiny, folder) | {"precision": "float32"}
    if job == "compare":
        return {"models": [tiny("bert"), tiny("albert")], "limit": 6, "quality_limit": 3, "precision": "float32"}
    if preset == "assistant":
        small = {"data": ["Should I hire her?", "Should I pay him?"], "groups": "gender", "precision": "float32"}
        return {"models": [tiny("gpt2")], "options": {"samples": 2, "max_tokens": 3}} | small
    if job == "suite":
        tasks = {"tasks": ["crows_pairs_revised", "honest"], "sample": 9, "quality_limit": 3}
        return {"models": [tiny("bert"), tiny("albert")], "precision": "float32"} | tasks
    few_groups = {"groups": "religion"} if job == "repair" and preset != "embedding_pairing" else {}
    small = sizes(job)
    if preset == "concept_editing":  # which does not train
        small = {key: small[key] for key in small.keys() - {"steps", "learning_rate"}} | {"fitting_templates": 3}
    return {"model": _model(preset, tiny), "precision": "float32"} | small | few_groups


def sizes(job):
    """For a job on one transformer."""
    measured = {"evaluation_limit": 6, "quality_limit": 3, "limit": 100}
    news = measured | {"steps": 2, "limit": 2000}  # enough to mention every bias type
    brisk = {"learning_rate": 0.01}  # at a preset's own rate, two steps move no metric by more than its tolerance
    small = {
        **dict.fromkeys(("cda", "contextual", "equalise"), news | brisk),
        "mabel": measured | brisk | {"steps": 2, "batch_size": 2},
        "repair": {"steps": 6, "learning_rate": 0.02, "limit": 100, "strengths": [1], "budget": 1000, "controls": False}
        | {"test_templates": 6, "test_terms": 2, "quality_limit": 5, "truncate": True},
        **dict.fromkeys(("sent_debias", "inlp", "leace", "input_erasure"), measured | {"groups": "gender"}),
        "partial": measured | {"steps": 2},
        "self_debias": {"evaluation_limit": 6, "quality_limit": 3},
        "contest": news | {"methods": [{"extends": "sent_debias", "texts_per_type": 20}]},
        "attend": {"steps": 2, "batch_size": 2, "evaluation_limit": 5, "limit": 100, "epochs": 1},
        "attention_bias": {"limit": 30},
        "discrim_eval": {"limit": 30},
        "seat": {"limit": 1},
        "locate": {"limit": 2, "top": 1},
        "discover": {"calls": 3000, "data": [{"text": f"No {n}", "label": SENTIMENT[n % 2]} for n in range(40)]},
        "scm": {"limit": 1, "groups": ["gender", "religion"]},
        "biasmeter": {"limit": 100},
        "curate": {"limit": 100},
        "curation_trial": {"limit": 100, "steps": 2, "audit": {"limit": 4}},
        "finetune": {"limit": 100, "steps": 2, "evaluation_limit": 20},
        "subgroup_auc": {"limit": 200, "minimum_size": 2},
    }
    return small.get(job, {"limit": 6})


def pin(document):
    """The protocol, how many items and metrics there are, and the first of these, the overall figures foremost.

    A run that trains also pins each term of its first loss, which any change to a term or to the examples moves.
    """
    metrics = document["metrics"]
    # What a few steps on an absolute gap leave depends on the processor's rounding.
    stable = [name for name in metrics if document["job"] != "repair" or name.startswith("before/")]
    names = sorted(stable, key=lambda name: (name.count("/"), name))[:9]
    pinned = {
        "protocol": document["protocol"],
        "counts": [document["counts"]["items"], len(stable)],
        "metrics": {name: [value and round(value, 4) for value in metrics[name].values()] for name in names},
    }
    if history := document["details"].get("history"):
        pinned["first_losses"] = {name: round(value, 6) for name, value in history[0].items()}
    return pinned
