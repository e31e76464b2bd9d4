"""The English word lists that queries are parsed with."""

import re
from collections.abc import Sequence

from fairjax.groups.english import word_set

_WORD = re.compile(r"\w+(?:[-'&]\w+|(?<=\d)[.,:]\d+)*|[,;:.!?()/+&\n]")
LISTING = word_set("or nor and , / &")  # a negation may reach past these, as in "no fish or shrimp"
BREAKS = word_set(
    "; : . ! ? ( ) + but yet though although however while because since so plus also with that which where when who "
    "that's containing contains contain including includes include using uses has have having if"
)
NOT = word_set("not never isn't aren't wasn't weren't isnt arent hardly less non")
NO = word_set(
    "no without don't doesn't didn't can't cannot won't wouldn't shouldn't dont doesnt cant nothing none neither "
    "except excluding avoid avoiding hate hates dislike dislikes allergic allergy intolerant minus lacking besides"
)
COPULAS = word_set("is are was were be")
EMPTY = COPULAS | word_set(
    "a an the some any i i'm i'd i've i'll me my we we're we'd our us you your it it's its they their them there this "
    "these those he she his her am been being do does did can could would should will may might must to for of in on "
    "at by from as about into out up what what's what're how please want wants wanted like likes love need needs "
    "looking look find show give get got tell know recommend suggest try make making made cook prepare eat go "
    "something somewhere anything one ones kind sort type way ways too very really quite just much many lot lots "
    "all teach miss both still more recipe recipes craving crave feel feeling mood today tonight now"
)
WHAT_IS_SOUGHT = word_set("place places spot restaurant hotel shop business product item thing dish dishes meal food")
LITTLE = EMPTY | LISTING | BREAKS | NOT | NO
# These tell a wish for a verdict from a wish for a thing. Reviews are read by a model, and need no list.
_BAD = word_set("bad poor awful terrible horrible worst")
_GOOD = word_set(
    "good great nice excellent best better decent fine lovely wonderful amazing perfect pleasant awesome fantastic "
    "superb outstanding"
)
OVERALL = _GOOD | _BAD  # unlike "clean", these fit any topic
COMPLAINTS = _BAD | word_set(
    "noisy loud dirty filthy smelly rude unfriendly unhelpful slow late expensive pricey pricy overpriced costly "
    "crowded cramped tiny uncomfortable unsafe dangerous bland greasy stale soggy boring dull broken flimsy unreliable "
    "buggy laggy complicated confusing dated shabby rundown run-down pretentious touristy stuffy painful dishonest"
)
NUISANCES = word_set("noise smell mould mold bugs wait waits waiting queue queues delay delays lag")
LITTLE_OF = word_set("short low little minimal few")
PRAISE = _GOOD | word_set(
    "clean spotless friendly helpful polite attentive comfortable comfy cozy cosy spacious safe quiet fast quick cheap "
    "affordable reasonable tasty delicious fresh generous reliable sturdy durable easy convenient beautiful accurate "
    "responsive stable intuitive honest fair professional knowledgeable punctual prompt efficient effective gentle "
    "painless caring welcoming gripping"
)
_DESCRIPTIVE = word_set(
    "romantic lively casual fancy elegant trendy modern charming peaceful relaxed relaxing inexpensive healthy spicy "
    "mild sweet savoury savory hot cold warm light hearty big large small free authentic homemade organic simple"
)
ADJECTIVES = PRAISE | COMPLAINTS | _DESCRIPTIVE
# What nearly every entity has, as opposed to what it may offer.
ASPECTS = WHAT_IS_SOUGHT | word_set(
    "staff service waiter waiters server servers atmosphere ambiance ambience decor room rooms bed beds location price "
    "prices value portions quality"
)


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'").replace("\n", ";"))


def trimmed(listed: Sequence[str]) -> list[str]:
    """Removes stop words from both ends."""
    kept = [at for at, word in enumerate(listed) if word not in EMPTY]
    return list(listed[kept[0] : kept[-1] + 1]) if kept else []


def topic(clause: Sequence[str]) -> str:
    """Reduces a clause to its topic: "The staff was friendly" becomes "friendly staff"."""
    clause = trimmed(clause)
    for at, word in enumerate(clause):
        if word in COPULAS:
            return " ".join([*trimmed(clause[at + 1 :]), *trimmed(clause[:at])])
    return " ".join(clause)
