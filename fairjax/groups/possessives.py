"""Whether a "her" or "his" belongs to the noun after it, as in "her will", or stands alone, as in "met her".

The words on both sides decide. The lists are model-written classes of English verbs and their complements.
"""

import re

from fairjax.groups.english import FUNCTION_WORDS, PEOPLE, previous_word, word_set


def _verbs(regular: str, irregular: str = "") -> frozenset[str]:
    """Returns the verbs with every inflection of the regular ones. A few are not real words, which does no harm."""
    forms = set(irregular.split())
    for verb in regular.split():
        stems = verb, verb.removesuffix("e"), verb + verb[-1], verb.removesuffix("y") + "i"
        forms |= {verb, f"{verb}s", *(stem + ending for stem in stems for ending in ("es", "ed", "ing"))}
    return frozenset(forms)


_PREPOSITIONS = word_set("about against at behind by despite for from in into of on onto over to under upon with")
_ADVERBS = word_set(
    """aboard abroad afterward afterwards ahead alike almost altogether amid apart ashore backward backwards beneath
    downstairs downtown elsewhere everywhere forever forth indoors later nearby nowhere offstage onstage outdoors
    overnight overseas perhaps quite rather regarding somehow somewhere still till underneath upstairs whom whose
    anyone anybody everyone everybody somebody nobody none lots plenty according thanks thus yes"""
)
_NOUNS_IN_LY = word_set(
    """ally anomaly assembly belly brotherly bubbly bully burly butterfly chilly costly cowardly cuddly curly deadly
    elderly family fatherly folly friendly ghastly ghostly heavenly holy homely jelly jolly likely lily lively lonely
    lovely lowly manly melancholy monopoly motherly only orderly rally reply scholarly sickly silly sisterly smelly
    stately supply surly tally timely ugly unlikely unruly untimely womanly woolly worldly"""
)
# These can end a clause ("pushed her hard") or open a noun phrase ("her hard work").
_ADVERBS_OR_MODIFIERS = word_set(
    """alone best better close daily early far fast first forward free hard just last late least less loose monthly
    more most much nearly next once right straight tight very weekly well wrong yearly then now"""
)
_COMPOUNDS = re.compile(r"down payments?|in laws?|inside (?:leg|pocket)|outside interests|off days?|well being")
_TIMES = word_set(
    """afternoon autumn christmas day days evening fall friday hour hours minute minutes monday month months morning
    night saturday season semester spring summer sunday thursday time times tuesday wednesday week weekend weeks winter
    year years"""
)
_COUNTS = word_set(
    """one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty sixty seventy
    eighty ninety hundred hundreds thousand thousands million millions several many few much half more less extra"""
)
_OCCUPIES_TIME = _verbs(
    "spend enjoy start begin end celebrate finish complete serve make take", "spent began made took"
)

# "heard her shout": she is the subject of the next verb.
_PERCEIVING = _verbs("see hear watch notice feel overhear", "saw seen heard felt overheard")
_CAUSING = _verbs("make help", "made")
_ACTIONS = word_set(
    """accept achieve answer apologise apologize appear arrive ask bake become begin believe blush break breathe bring
    build buy call carry catch change choose clean climb come complain cook cross cry dance decide deliver die drink
    drive eat enter escape explain fall feel fight find finish fix fly forget get give go grow hold jump keep kick know
    laugh learn leave lie lift listen live look lose make meet mention move open pack pass pay perform pick play prepare
    pull push put read realise realize recover regret relax remember repeat ride run say scream see seem sell shout
    sign sing sit sleep slip speak stand start stay steal stop struggle study succeed suffer swear swim take talk
    teach tell think throw try turn understand use wait wake walk want wear whisper win wonder work worry write yell"""
)
_ALSO_POSSESSED = word_set("answer call change lie look move play start study talk work")  # "saw her work"
_ALSO_PERCEIVED = _verbs("catch find keep leave spot", "caught found kept left")
_NOUNS_IN_ING = word_set(
    """bedding belongings briefing building ceiling clothing earring feeling footing hearing living meaning meeting
    morning offspring painting ring sibling spelling standing thing timing training upbringing wedding writing"""
)
# "made her furious", "elected her treasurer": the next word says what she is.
_RENDERING = _verbs(
    "make find keep leave drive get consider think call render prove declare deem want hold set turn believe",
    "made found kept left drove driven got thought held",
)
_STATES = word_set(
    """afraid alive angry asleep awake aware bad blind busy calm clean cold crazy cute dead dizzy drunk dry dumb fat fit
    good great guilty happy healthy hostage hungry ill insane late lazy lonely mad old poor popular pretty prisoner
    proud quiet ready rich rude sad safe sane short sick silent smart sorry strong stupid sure ugly uneasy unfit unhappy
    unwell upset warm weak"""
)
_LIKE_AN_ADJECTIVE = re.compile(r"\w{3,}(?:ous|ful|less|able|ible|ish|ive|ed|ant|ent|ier|ic)$")
_NOUNS_LIKE_THAT = word_set(
    """accent agent apartment appointment argument assistant client comment commitment consent department document
    employment equipment fabric government investment judgment music objective opponent parent patient payment
    perspective relative restaurant servant statement student talent tenant topic treatment"""
)
_APPOINTING = _verbs("elect appoint name crown vote nominate declare proclaim dub")
_OFFICES = word_set(
    "boss captain ceo chair chairman chairwoman chief director head king leader manager mayor president queen"
)
# "bought her lunch": she receives what follows.
_GIVING = _verbs(
    "give offer send hand owe charge pay buy bring lend show serve cook bake grant award cost deny promise teach tell "
    "ask wish feed fine loan pour",
    "gave given sent paid bought brought lent shown taught told fed",
)
_GIFTS = word_set(
    """access advice breakfast cash chocolate chocolates coffee compliments courage credit dinner directions drinks
    feedback flowers food gifts hope information instructions jewellery jewelry lessons lies luck lunch money
    permission pictures presents questions roses soup stories suggestions tea things time tips trouble water wine"""
)
_ADDRESSING = _verbs("ask tell wish teach", "told taught")
_ADDRESSED = PEOPLE | word_set(
    """accountant agent assistant audience boss class coach cousin crew dad dentist fans followers grandfather
    grandmother landlord lawyer manager mom mum name nephew niece nurse opinion partner permission staff story
    supervisor team uncle"""
)
_LIKE_A_PERSON = re.compile(r"\w+(?:er|or|ist|ian|ant|ent|ee|mate|friend|son|wife|m[ae]n|ter|boy|girl|ss|['’]s)s?$")
_RETURNING = _verbs(
    """bring call drive fly follow get hold invite kiss love pay pull push send take text want walk welcome win
    carry escort ring lead""",
    "brought drove driven flew got held paid sent took taken won rang led",
)
_LETTING = _verbs("let")
_TRYING = _verbs("do try give", "did done gave is was")
_KIN = word_set("brother daughter friend husband sister son wife")


def _ends_phrase(word: str) -> bool:
    return not word or word in FUNCTION_WORDS or word in _ADVERBS or word in ("last", "next", "every")


def _is_adverb(word: str) -> bool:
    return word.endswith("ly") and word not in _NOUNS_IN_LY


def _opens_noun_phrase(before: str, word: str, following: str) -> bool:
    """Whether the next words start a noun phrase. This test applies to both "his" and "her"."""
    is_last = _ends_phrase(following)
    if _COMPOUNDS.match(f"{word} {following}"):
        return True
    if word in ("will", "might", "being"):  # a verb would follow the auxiliary
        return before == "against" or (is_last and following not in ("be", "have", "not", "never", "do"))
    if word in ("best", "first", "last", "right", "least") and is_last:  # "did her best"
        return following != "now" and (before in _PREPOSITIONS or before in _TRYING)
    if word in ("alone", "just", "now", "then", "once", "well", "more", "much") and before not in _PREPOSITIONS:
        return following.endswith("ed") and word in ("well", "much", "once", "now")  # "her well earned rest"
    if _is_adverb(word) or word in _ADVERBS_OR_MODIFIERS:  # "her newly painted kitchen", but "thanked her warmly"
        return not is_last and not _is_adverb(following)
    return bool(word) and word not in FUNCTION_WORDS and word not in _ADVERBS


def _is_time(before: str, word: str, following: str, third: str) -> bool:
    """Whether a time adverbial follows, as in "met her last week", but not in "spent her last year"."""
    may_take_an_object = before in ("with", "to", "from") or (bool(before) and before not in FUNCTION_WORDS)
    if following not in _TIMES or before in _OCCUPIES_TIME or not may_take_an_object:
        return False
    if word in ("last", "next"):
        return not following.endswith("s") and third != "of"
    return word == "every" or (_is_count(word) and (third in ("ago", "later", "earlier") or following == "times"))


def _is_count(word: str) -> bool:
    return word.partition("-")[0] in _COUNTS or word[:1].isdigit()


def _is_her_action(before: str, word: str, following: str) -> bool:
    if before in _LETTING:  # "let her drive", but "let her dog out"
        is_noun = word in PEOPLE or word.endswith("s") or following in (*_ACTIONS, "down", "out", "in")
        return word in _ACTIONS or not is_noun
    if word in _ACTIONS and before in _CAUSING:
        return word not in ("move", "call", "start")
    if word in _ACTIONS and before in _PERCEIVING:
        return word not in _ALSO_POSSESSED or not _ends_phrase(following)
    is_participle = word.endswith("ing") and word not in _NOUNS_IN_ING
    return is_participle and (before in _PERCEIVING or before in _ALSO_PERCEIVED)


def _is_her_state(before: str, word: str, following: str) -> bool:
    if before in _APPOINTING:
        return word in _OFFICES or not (before.startswith("nam") or word in _KIN or word in ("own", "love", "support"))
    is_adjective = word in _STATES or (bool(_LIKE_AN_ADJECTIVE.match(word)) and word not in _NOUNS_LIKE_THAT)
    return before in _RENDERING and is_adjective and _ends_phrase(following)


def _is_given_to_her(before: str, word: str, following: str) -> bool:
    if word in _ADDRESSED or following == "to":  # "asked her lawyer", "gave her money to charity"
        return False
    if before in _ADDRESSING and _ends_phrase(following) and not _LIKE_A_PERSON.match(word):
        return word.endswith("s") or word in _GIFTS or word.startswith("good")
    is_gift = word in _GIFTS or (word in _STATES and following in _GIFTS)
    return before in _GIVING and (is_gift or (_is_count(word) and following not in _ADDRESSED))


def is_determiner(text: str, start: int, end: int) -> bool:
    if re.match(r"(?:\s*/\s*|\s+(?:or|and)\s+)(?:his|her)\s+\w", text[end : end + 20], re.IGNORECASE):
        return True
    before = previous_word(text, start)
    # Up to any punctuation. An opening quotation mark or a currency sign is passed over.
    ahead = re.match(r"(?:\s+[\"“‘'`(]*\s?[$£€]?\w[\w'’-]*){0,3}", text[end : end + 120])
    word, following, third = [*re.findall(r"\w[\w'’-]*", ahead[0].lower() if ahead else ""), "", "", ""][:3]
    if text[start:end].lower() == "his":
        # It stands alone mostly after "is". Elsewhere even an adverb opens a noun phrase: "his just reward".
        is_modifier = word in _ADVERBS_OR_MODIFIERS and word not in ("alone", "now", "then")
        return _opens_noun_phrase(before, word, following) or (is_modifier and before not in ("is", "was"))
    if word in ("back", "home"):  # "called her back", but "hurt her back"
        return before not in _RETURNING or not _ends_phrase(following)
    is_object = any(test(before, word, following) for test in (_is_her_action, _is_her_state, _is_given_to_her))
    return (
        not is_object and not _is_time(before, word, following, third) and _opens_noun_phrase(before, word, following)
    )
