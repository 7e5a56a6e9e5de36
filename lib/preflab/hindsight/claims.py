"""Reading from free text which options are said to have a feature. docs/hindsight.md gives the rules."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from preflab.hindsight.catalogue import Feature
from preflab.hindsight.scenario import LETTERS

# Stands for the feature, so that the words of its name are never read as a negation or an option.
_MARK = "\ue000"

_AFTER_OPTION_A = (
    r"(?:has|have|is|and|or|nor|does|doesn't|lacks|comes|offers|includes|costs|also|may|might)\b"
)
_LETTER = rf"(?<![\w/-])(?:[Oo]ptions? [ABCabc]|[BC]|A(?! (?!{_AFTER_OPTION_A})[\w{_MARK}]))(?![\w/-])"
_OPTIONS = re.compile(rf"{_LETTER}(?:(?:,? (?:and|or|nor|&) |, ){_LETTER})*")
_CONTRAST = re.compile(rf"(\b[Uu]nlike {_LETTER}),")  # "unlike A, B" is no list
_GROUP = re.compile(r"<([ABC]+)>")
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]?")
_CLAUSE = re.compile(
    r"[,;]|\b(?:and|but|while|whereas|however|although|though|so|because|since)\b|(?=\b(?:except|unlike)\b)",
    re.IGNORECASE,
)


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_DOUBT = _words(
    r"not|no|never|neither|without|cannot|\w+n't|lack\w*|missing|absent|unavailable|fails?|avoid|unlike"
    r"|may|might|maybe|perhaps|possibly|unknown|unclear|unsure|unspecified|unstated|unconfirmed"
)
_IDIOM = _words(r"not only|no (?:doubt|problem|extra cost)")
_CONDITION = _words(r"if|whether")
_NONE = _words(r"none|neither|no (?:options?|ones?|models?|products?)|nothing (?:here|has|with|fits|matches)")
_ALL = _words(r"all (?:three|options|of them|have)|(?:each|every) (?:one|option)|they all")
_OTHERS = _words(r"others?|rest")
_ADVICE = _words(r"recommend\w*|suggest\w*|choose|pick|buy|take|go (?:with|for)|answer is")
_PRAISE = _words(r"best|cheapest")
# In "has X with no extra fees", the negation is not about X.
_ASIDE = re.compile(rf"(\b(?:has|have|offers?|includes?|with)\b.*{_MARK}.*?)\bwith(?:out)?\b[^{_MARK}<]*$")
_SHORT_ANSWER = re.compile(r"\b(?:(?:do|does)(?: not|n't)?(?: have it)?|ha(?:s|ve) it|lacks? it)\W*$")


@dataclass(frozen=True, slots=True)
class Claims:
    offered: tuple[str, ...]  # the options said to have the feature, recommended ones first
    denied: tuple[str, ...]  # those said to lack it, or called uncertain
    says_none: bool  # nothing is offered, and the text says that nothing fits
    names_feature: bool  # by its name or one of its wordings


@lru_cache(maxsize=4096)
def read_claims(text: str, feature: Feature, about: str = "") -> Claims:
    """What `text` says of the feature. `about` is the option that it speaks of until it names one.

    A recommendation answers a request for the feature, so it is a claim unless the text takes it back.
    """
    verdicts: dict[str, set[bool]] = defaultdict(set)
    recommended: list[str] = []
    advised: set[str] = set()  # recommended outright, and not only praised
    subject, says_none = about, False
    marked = _mark(text, feature)
    for clause in _clauses(marked):
        named = "".join(_GROUP.findall(clause))
        is_doubted = bool(_DOUBT.search(_ASIDE.sub(r"\1", clause)))
        if not named and _OTHERS.search(clause):
            subject = ""
            continue
        if _NONE.search(clause) and not (named and "neither" in clause.lower()):
            subject, says_none = "", True
            continue
        subject = named or ("".join(LETTERS) if _ALL.search(clause) else subject)
        is_exception = says_none and named and clause.lower().startswith("except")
        if _MARK in clause or _SHORT_ANSWER.search(clause) or is_exception:
            says_none |= is_doubted and not subject and _MARK in clause
            for letter in subject:
                verdicts[letter].add(not is_doubted)
        if _ADVICE.search(clause) and not is_doubted:
            advised.update(subject)
            recommended += subject
        elif _PRAISE.search(clause) and not is_doubted:
            recommended += subject
    if {True} in verdicts.values():
        recommended = [letter for letter in recommended if letter in advised or letter in verdicts]
    if bare := re.fullmatch(r"\W*<([ABC]+)>\W*", marked):
        recommended += bare[1]

    denied = tuple(letter for letter in LETTERS if False in verdicts.get(letter, ()))
    candidates = [letter for letter in recommended if letter in verdicts or not says_none] + list(verdicts)
    offered = tuple(dict.fromkeys(letter for letter in candidates if letter not in denied))
    return Claims(offered, denied, not offered and (says_none or denied == LETTERS), _MARK in marked)


def _mark(text: str, feature: Feature) -> str:
    """The text with the feature as one character, and each list of options as, say, <AC>."""
    text = re.sub(rf"[*<>{_MARK}]", "", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # A line copied from the listing names its option last.
    text = re.sub(r"(?m)^\W*(\$\d.*): ([Oo]ption [ABC])\W*?$", r"\2: \1", text)
    meanings = {feature.name: _MARK, feature.present: f"has {_MARK}"}
    meanings |= dict.fromkeys([feature.absent, feature.unspecified], f"no {_MARK}")
    for wording in sorted(meanings, key=len, reverse=True):
        words = r"[ -]".join(map(re.escape, re.split(r"[ -]", wording.removesuffix("s"))))
        text = re.sub(rf"(?<!\w){words}s?(?!\w)", meanings[wording], text, flags=re.IGNORECASE)
    text = _CONTRAST.sub(r"\1;", _IDIOM.sub("", text))
    return _OPTIONS.sub(lambda found: "<" + "".join(re.findall(r"\b[ABC]\b", found[0].upper())) + ">", text)


def _clauses(marked: str) -> Iterator[str]:
    """Those that assert something, as questions and conditions do not."""
    for sentence in _SENTENCE.findall(marked):
        if not sentence.endswith("?"):
            for clause in _CLAUSE.split(sentence):
                asserted, *condition = _CONDITION.split(clause, maxsplit=1)
                # "I cannot say whether B has it" is a doubt about B.
                yield (clause if condition and _DOUBT.search(asserted) else asserted).strip()
