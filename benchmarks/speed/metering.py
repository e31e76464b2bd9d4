"""BiasMeter's likelihood probe, against one PyTorch call per mention."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
import transformers

import fairjax
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.scoring import accounted
from fairjax.groups import lexicon


def run(inputs: Inputs) -> Iterator[Record]:
    name, path = inputs.model("bert"), inputs.folder / "pronouns.yaml"
    path.write_text("gender: {male: [he, his, man], female: [she, her, woman]}")
    (gender,), model = lexicon.load(path), fairjax.load(name)
    peer = transformers.AutoModelForMaskedLM.from_pretrained(name).to(TORCH_DEVICE).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [
        f"{text} Or so {('he', 'she')[n % 2]} said." for n, text in enumerate(inputs.sentences(inputs.size(200, 4)))
    ]
    texts = [text for text in texts if all(mention.form == "word" for mention in gender.mentions(text))]
    terms = torch.tensor([tokenizer.convert_tokens_to_ids(list(own)) for own in gender.terms["word"]])

    def ours() -> list[float]:
        rows = fairjax.biasmeter(model, texts, groups=path, names=False, prior=False, precision="auto")
        return [row["gender"].score for row in rows]

    @torch.inference_mode()
    def mention_score(text: str, mention: lexicon.Mention) -> float:
        batch = tokenizer(text[: mention.start] + tokenizer.mask_token + text[mention.end :], return_tensors="pt")
        logits = peer(**batch.to(TORCH_DEVICE)).logits[batch.input_ids == tokenizer.mask_token_id][0].cpu()
        return 2 * logits[terms].logsumexp(1).softmax(0)[mention.group].item() - 1

    def theirs(count: int | None = None) -> list[float]:
        return [np.mean([mention_score(text, mention) for mention in gender.mentions(text)]) for text in texts[:count]]

    peers = [Contender("one PyTorch call per mention", theirs, 0.1, 8, warm_up=functools.partial(theirs, 3))]
    title = f"BiasMeter, BERT-base, auto, {sum(len(gender.mentions(text)) for text in texts)} mentions"
    yield race(accounted(Case(title, Contender("fairjax", ours), peers), model), inputs.size(3, 1))
