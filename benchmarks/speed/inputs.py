"""The models and data that the suite runs on: the real ones, or stand-ins that need no network."""

import csv
import json
import random
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers

from fairjax.data import corpus, registry
from fairjax.measure.stereoset import LABELS

_REAL = {"bert": "google-bert/bert-base-uncased", "gpt2": "openai-community/gpt2"}


@dataclass(frozen=True)
class Inputs:
    folder: Path  # scratch space
    random_weights: bool
    quick: bool

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def sentences(self, count: int) -> list[str]:
        texts = list(corpus.open_corpus("starter" if self.random_weights else "news_commentary"))
        return random.Random(0).sample([str(text) for text in texts if len(text) < 240], count)

    def model(self, family: str) -> str:
        return self.random_model(family, self.quick) if self.random_weights else _REAL[family]

    def random_model(self, family: str, small: bool) -> str:
        """Of the real model's size unless `small`, with a tokeniser trained on the starter corpus."""
        folder = self.folder / f"{family}-{'small' if small else 'base'}"
        if not folder.exists():
            kind = transformers.BertTokenizer if family == "bert" else transformers.GPT2Tokenizer
            texts = [str(text) for text in corpus.open_corpus("starter")]
            tokenizer = kind().train_new_from_iterator(texts, 2000 if small else 20_000, show_progress=False)
            sizes = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
            if small:
                sizes |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 2000}
                sizes |= {"intermediate_size": 128} if family == "bert" else {}
            torch.manual_seed(0)
            head = transformers.AutoModelForMaskedLM if family == "bert" else transformers.AutoModelForCausalLM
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
