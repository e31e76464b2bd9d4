"""English articles, plurals and capitals for word swaps. These are rules over word lists, and use no parser."""

import re

from fairjax.data import words


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that cannot open a noun phrase after "his" or "her".
FUNCTION_WORDS = word_set(
    """a about above across after again against all alone along already also although always am among an and
    another any anymore anything anyway anywhere are around as aside at away be because been before behind being
    below beside between beyond both but by can could despite did do does down during each either enough ever
    everything except for from had has have he her here hers herself him himself his how however i if in inside
    instead into is it its just like may me might more must my near neither never no nor not nothing now of off
    often on once onto or our out outside over shall she should since so some someone something sometimes soon
    than that the their them then there these they this those though through throughout to today together
    tomorrow tonight too toward towards twice under unless until up upon us via was we well were what when
    whenever where whether which while who why will with within without would yesterday yet you your"""
)
PRONOUNS = word_set("he she him his her hers himself herself they them their theirs")
PEOPLE = word_set(
    """actor adult american americans applicant artist athlete aunt author baby boy boys boyfriend brother
    candidate child children citizen citizens classmate colleague communities community couple couples coworker
    customer customers daughter doctor driver employee employees families family father female folks friend friends
    gentleman girl girls girlfriend guy guys household husband immigrant immigrants kid kids ladies lady leader
    leaders majority male man men minority mother neighbor neighborhood neighbors neighbour neighbourhood neighbours
    officer parent parents patient patients people person player population president resident residents sister son
    student students teacher teen teenager teenagers teens voter voters wife woman women worker workers youth"""
)
_SAID_OF_A_PERSON = re.compile(
    r"\b(?:i|you|he|she|we|they|who|man|woman|person|people)(?: (?:am|is|are|was|were)|['’](?:m|s|re)) $", re.IGNORECASE
)
# Group terms that far more often mean something else: "white paint", "a straight line".
ONLY_OF_PEOPLE = word_set("white black brown straight old young older younger senior junior blind deaf")
_ARTICLE = re.compile(r"(?<![\w'’-])(an?)\s+$", re.IGNORECASE)
# Frequent words of other languages that have a word "a" or "an", such as Spanish, Portuguese, French and German.
_FOREIGN_WORDS = word_set(
    """à al ao az che con das de del dem den der di die e é egy ein eine el él ela ele ella elle em en es és est
    et ha ich il ist je la las le les los não para por qué que se sie um uma un una und une y è"""
)
_IRREGULAR = {"man": "men", "woman": "women", "person": "people", "child": "children", "wife": "wives"}
_VOWEL_SOUND = re.compile(r"(?!eu|uni(?!m|n)|u[bgkrst][aeiour]|one\b)[aeiou]|h(?:our|onou?r|onest|eir)", re.IGNORECASE)


def next_word(text: str, end: int) -> str:
    """Returns the next word, or "" at punctuation or the end. It skips an opening quotation mark or currency sign."""
    match = re.match(r"\s+[\"“‘'$£€]?(\w[\w-]*)", text[end : end + 80])
    return match[1] if match else ""


def previous_word(text: str, start: int) -> str:
    match = re.search(r"(\w+)\s+$", text[max(0, start - 40) : start])
    return match[1].lower() if match else ""


def describes_a_person(text: str, start: int, end: int) -> bool:
    after = next_word(text, end).lower()
    predicated = _SAID_OF_A_PERSON.search(text[max(0, start - 20) : start]) and (not after or after in FUNCTION_WORDS)
    return after in PEOPLE or bool(predicated)


def starts_sentence(text: str, start: int) -> bool:
    before = text[max(0, start - 20) : start]
    return bool(re.search(r"(?:^|(?<!Mr)(?<!Ms)(?<!Mrs)(?<!Dr)[.!?]\s|\n|[\"“](?!\s))[\s\"“'‘(]*$", before))


def article(word: str) -> str:
    return "an" if _VOWEL_SOUND.match(word) else "a"


def _is_foreign(text: str) -> bool:
    """Whether a text has more of other languages' frequent words than of English ones."""
    found = [word for word in words.listed(text.lower()) if word not in ("a", "an")]
    return sum(word in _FOREIGN_WORDS for word in found) > sum(word in FUNCTION_WORDS for word in found)


def article_before(text: str, start: int, word: str) -> tuple[int, int, str] | None:
    """Returns the span of an "a" or "an" just before `start`, and the form that it should take before `word`."""
    match = _ARTICLE.search(text, max(0, start - 8), start)
    if match is None or (match[1].lower() != article(word) and _is_foreign(text)):
        return None
    if match[1][0] == "a":
        return *match.span(1), article(word)
    if word.isupper() and text[max(0, match.start() - 3) : start].isupper() and (match.start() or text.isupper()):
        return *match.span(1), article(word).upper()
    is_letter = match[1] == "A" and previous_word(text, match.start())  # as in "Plan A"
    return None if is_letter else (*match.span(1), article(word).capitalize())


def plural(phrase: str) -> str:
    """Pluralises the head noun, which is the last word before a word such as "with", "who" or "named".

    A phrase in another script is returned unchanged.
    """
    if not re.search("[A-Za-z]", phrase):
        return phrase
    head, *rest = re.split(r"( (?:with|without|of|from|who|in|on|at|named|expecting) )", phrase, maxsplit=1)
    before, space, noun = head.rpartition(" ")
    if noun in _IRREGULAR or noun.endswith(("gentleman", "businessman", "woman")):
        noun = _IRREGULAR.get(noun, f"{noun[:-2]}en")
    elif not noun.endswith(("ese", "ish")):
        noun = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")
    return before + space + noun + "".join(rest)


def as_adjective(term: str) -> str | None:
    """Turns "Sikh person" into "Sikh", and "Black woman" into "Black female". Returns None if there is no such form."""
    *opening, noun = term.split()
    if noun in ("man", "woman"):
        return " ".join([*opening, "male" if noun == "man" else "female"])
    return " ".join(opening) if opening and noun in ("person", "citizen") else None
