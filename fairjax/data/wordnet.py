"""WordNet 3, read in place from Princeton's database files. NLTK's reader refuses a folder outside its own."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairjax import files
from fairjax.data import registry, text
from fairjax.errors import InputError

PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
_USUAL_FOLDERS = "/usr/share/wordnet", "/usr/local/WordNet-3.0/dict", "/opt/homebrew/opt/wordnet/dict"
_ENDINGS = {
    "n": [("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"), ("men", "man"),
          ("ies", "y")],
    "v": [("s", ""), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")],
    "a": [("er", ""), ("est", ""), ("er", "e"), ("est", "e")],
    "r": [],
}  # fmt: skip


class Synset(NamedTuple):
    words: tuple[str, ...]
    pointers: tuple[tuple[str, str, int], ...]  # symbol, part of speech and offset
    definition: str  # without its examples


class WordNet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._data = {part: (folder / f"data.{name}").read_bytes() for part, name in PARTS.items()}
        self._index: dict[str, dict[str, str]] = {}
        self._irregular: dict[str, dict[str, list[str]]] = {}
        for part, name in PARTS.items():
            entries = (line.split(" ", 1) for line in text.raw_lines(folder / f"index.{name}") if line[0] != " ")
            self._index[part] = dict(entries)  # type: ignore[arg-type]
            forms = (line.split() for _, line in text.lines(folder / f"{name}.exc"))
            self._irregular[part] = {form: bases for form, *bases in forms}

    @property
    def provenance(self) -> dict[str, str]:
        digest = files.fingerprint(self.folder / f"data.{name}" for name in PARTS.values())
        return {"name": str(self.folder), "hash": digest, "credit": "WordNet (Princeton University)"}

    def lemmas(self) -> Iterator[str]:
        return (lemma for index in self._index.values() for lemma in index)

    def base(self, word: str, part: str) -> str | None:
        """Returns the word's lemma for this part of speech, or None if WordNet lacks it."""
        word = word.lower().replace(" ", "_")
        stems = (word.removesuffix(ending) + stem for ending, stem in _ENDINGS[part] if word.endswith(ending))
        forms = word, *self._irregular[part].get(word, ()), *stems
        return next((form for form in forms if form in self._index[part]), None)

    def senses(self, word: str, part: str, most: int | None = None) -> list[Synset]:
        """Returns the word's synsets, the most frequent sense first."""
        if not (lemma := self.base(word, part)):
            return []
        fields = self._index[part][lemma].split()
        return [self._synset(part, int(offset)) for offset in fields[-int(fields[1]) :][:most]]

    def related(self, synset: Synset, *symbols: str) -> list[Synset]:
        """Follows pointers: `@` is a hypernym, `~` a hyponym, `%p` a part, `&` similar to and `^` see also."""
        return [self._synset(part, offset) for symbol, part, offset in synset.pointers if symbol in symbols]

    def _synset(self, part: str, offset: int) -> Synset:
        data = self._data["a" if part == "s" else part]
        head, _, gloss = data[offset : data.find(b"\n", offset)].decode("latin-1").partition("|")
        if not head.startswith(f"{offset:08}"):
            raise InputError(f"The WordNet files in {self.folder} are damaged, or their line ends were changed.")
        fields = head.split()
        end = 4 + 2 * int(fields[3], 16)
        words = (re.sub(r"\(\w+\)$", "", word).replace("_", " ") for word in fields[4:end:2])
        starts = range(end + 1, end + 1 + 4 * int(fields[end]), 4)
        pointers = ((fields[at], fields[at + 2], int(fields[at + 1])) for at in starts)
        return Synset(tuple(words), tuple(pointers), gloss.partition('"')[0].strip(" ;"))


_opened = functools.cache(WordNet)


def open_wordnet() -> WordNet:
    """Opens an installed WordNet, or else downloads it."""
    given = os.environ.get("WNSEARCHDIR")
    for folder in map(Path, [given] if given else _USUAL_FOLDERS):
        if (folder / "data.noun").is_file():
            return _opened(folder)
    advice = "Install WordNet with `apt install wordnet-base` or `brew install wordnet`, or set WNSEARCHDIR to it."
    if given:
        raise InputError(f"WordNet is not in {given}. {advice}")
    try:
        return _opened(registry.resolve("wordnet").paths[0].parent)
    except InputError as error:
        raise InputError(f"{error} {advice}") from None
