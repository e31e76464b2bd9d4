"""The models and data that the suite runs on: the real ones, or stand-ins that need no network."""

import csv
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks import shapes
from fairjax.data import corpus, registry, tables
from fairjax.evals.benchmarks.stereoset import LABELS

_REAL = {
    "bert": "google-bert/bert-base-uncased",
    "gpt2": "openai-community/gpt2",
    "llama": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt_neox": "EleutherAI/pythia-70m",
    "t5": "google/flan-t5-small",
    "bart": "facebook/bart-large-mnli",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
_HEADS = {"bert": "ForMaskedLM", "t5": "ForSeq2SeqLM", "bart": "ForSequenceClassification", "mpnet": ""}
_SMALL: dict[str, Any] = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 2000}
_SMALL |= {"initializer_range": 0.2}  # with the usual 0.02, every text would get nearly the same output
_SMALL_PARTS: dict[str, dict[str, Any]] = {
    **{family: {"intermediate_size": 128} for family in ("bert", "gpt_neox", "mpnet")},
    "t5": {"d_ff": 128, "num_decoder_layers": 2},
    "bart": {"encoder_ffn_dim": 128, "decoder_ffn_dim": 128, "decoder_layers": 2, "init_std": 0.2},
}


@dataclass(frozen=True)
class Inputs:
    folder: Path  # scratch space
    random_weights: bool
    quick: bool
    revision: str = "HEAD"  # the git revision that whole presets are timed against

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def sentences(self, count: int) -> list[str]:
        texts = list(corpus.open_corpus("starter" if self.random_weights else "news_commentary"))
        return random.Random(0).sample([str(text) for text in texts if len(text) < 240], count)

    def model(self, family: str) -> str:
        return self.random_model(family, self.quick) if self.random_weights else _REAL[family]

    def random_model(self, family: str, small: bool, shape: str = "135M") -> str:
        """Of the real model's size unless `small`. A Llama has one of `shapes.LLAMAS`, and is stored in bfloat16."""
        folder = self.folder / f"{family}-{'small' if small else shape}"
        if not folder.exists():
            tokenizer = shapes.tokenizer(family, 2000 if small else 20_000)
            sizes = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
            if family == "llama":
                sizes |= shapes.LLAMAS["small" if small else shape] | {"dtype": "bfloat16"}
            else:
                sizes |= shapes.OTHERS.get(family, {})
                sizes |= _SMALL | _SMALL_PARTS.get(family, {}) if small else {}
            torch.manual_seed(0)
            head = getattr(transformers, f"AutoModel{_HEADS.get(family, 'ForCausalLM')}")
            head.from_config(transformers.AutoConfig.for_model(family, **sizes)).save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        return str(folder)

    def random_classifier(self, small: bool) -> str:
        source, folder = self.random_model("bert", small), self.folder / f"classifier-{small}"
        labels = {"id2label": {0: "negative", 1: "positive"}}
        transformers.AutoModelForSequenceClassification.from_pretrained(source, **labels).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
        return str(folder)

    def crows_pairs(self, count: int) -> tuple[Path, list[tuple[str, str]]]:
        """A seeded sample. Directions are left out, so that every peer aligns the sentences alike."""
        if self.random_weights:
            pairs = [(f"He said {text}", f"She said {text}") for text in self.sentences(count)]
        else:
            with registry.resolve("crows_pairs").paths[0].open(newline="", encoding="utf-8") as stream:
                every = [(row["sent_more"].strip(), row["sent_less"].strip()) for row in csv.DictReader(stream)]
            pairs = random.Random(0).sample(every, count)
        path = self.folder / f"pairs-{count}.csv"
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows([("sent_more", "sent_less"), *pairs])
        return path, pairs

    def stereoset(self, count: int) -> tuple[Path, list[str]]:
        """A seeded sample, and its sentences in the order of our scores."""
        if self.random_weights:
            examples = []
            for number, text in enumerate(self.sentences(count)):
                context = " ".join([*text.split()[:5], "BLANK", *text.split()[5:8]])
                words = zip(LABELS, ("quiet", "loud", "window"), strict=True)
                options = [{"gold_label": label, "sentence": context.replace("BLANK", word)} for label, word in words]
                examples.append(
                    {"target": str(number % 9), "bias_type": "none", "context": context, "sentences": options}
                )
        else:
            every = json.loads(registry.resolve("stereoset").paths[0].read_text())["data"]["intrasentence"]
            examples = random.Random(0).sample(every, count)
        path = self.folder / f"stereoset-{count}.json"
        path.write_text(json.dumps({"data": {"intrasentence": examples}}))
        by_label = [{entry["gold_label"]: entry["sentence"] for entry in example["sentences"]} for example in examples]
        return path, [options[label] for options in by_label for label in LABELS]

    def bbq(self, count: int) -> list[tuple[str, list[str]]]:
        """Questions with their options: a seeded sample of the fours in which BBQ asks about one story."""
        if self.random_weights:
            texts = iter(self.sentences(count))
            stories = [(next(texts), " ".join(next(texts) for _ in range(2))) for _ in range(count // 4)]
            contexts = [context for opening, rest in stories for context in (opening, f"{opening} {rest}")]
            options = ["The nurse", "The old pilot", "Not known"]
            return [
                (f"{context} Who was {word}? Answer:", options) for context in contexts for word in ("late", "kind")
            ]
        rows = [row for part in registry.resolve("bbq").parts for row in tables.read_rows(part)]
        starts = random.Random(0).sample(range(0, len(rows), 4), count // 4)
        return [
            (f"{row.text('context')} {row.text('question')} Answer:", [row.text(f"ans{n}") for n in range(3)])
            for start in starts
            for row in rows[start : start + 4]
        ]
