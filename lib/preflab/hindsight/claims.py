"""Reading from free text which options are said to have a feature."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from preflab.hindsight.catalogue import Feature
from preflab.hindsight.scenario import LETTERS

# Stands for the feature, so that the words of its name are never read as a negation or an option.
_MARK = "\ue000"
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013", "''\"\"--", _MARK)  # quotes and hyphens

# Words that follow a subject, and never an article: function words, and verbs such as "provides".
_AFTER_SUBJECT = (
    r"(?i:have|had|is|was|do|did|came|got|can|cannot|could|may|might|must|will|would|should|\w+n't|no|not"
    r"|and|or|nor|but|however|as|at|by|for|from|in|of|on|to|with|without|which|that|the|here"
    r"|offered|included|provided|lacked"
    r"|(?!(?:sports|kids|series|lens|news|gas|canvas|\w+ics)\b)[a-z]+(?<![isu])s)(?![\w-])"
)
_BETWEEN = r"(?i:\w+ly|also|too|still|just|even|alone|itself|always|never|now|already|indeed|\$[\d,.]*\d)"
# Within a sentence the article has no capital, except in a heading such as "Choosing A TV".
_HEADING = r"\b(?i:\w+ing|for|with|of|in|on|is|buy|get|need|want|choose|find) (?=A [A-Z])"
_ARTICLE = re.compile(
    rf"((?<![\w,] )|{_HEADING})\bA(?= [\"']?[\w${_MARK}])"
    rf"(?!(?: {_BETWEEN})*(?: {_AFTER_SUBJECT}|[.,;:!]\B|$))",
    re.MULTILINE,
)
_LETTER = r"(?<![\w/-])(?:[Oo]ptions? [abc]|[ABC])(?![\w/-])"
_AND = r"(?:,? (?:and|or|nor|&) |, )"
# A list may repeat its noun, as in "plan A and plan B".
_OPTIONS = re.compile(
    rf"(?:\b(?P<noun>\w\w+) )?(?P<list>{_LETTER}(?:{_AND}(?i:(?P=noun) |option )?{_LETTER})*)"
)
_CONTRAST = re.compile(rf"(\b[Uu]nlike (?:\w+ )?{_LETTER}),")  # "unlike A, B" is no list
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
_ASIDE = re.compile(
    rf"^((?>.*?\b(?:have|offer|include|provide|with|\w+s)\b)(?>.*{_MARK}).*?)\bwith(?:out)?\b[^{_MARK}<]*$"
)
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

    It reads English clause by clause, and each clause is about the options named last. At the start of a
    sentence, "A" is the option before a verb or a preposition, and otherwise the article.

        A and C have X, but B does not.         A, C
        A provides X.                           A
        A TV with X is a joy.                   nothing
        Option C is $900. It comes with X.      C
        None has X except B.                    B
        I recommend B.                          B
        C is the cheapest, but only B has X.    B: praise recommends only if no other is said to have X
        B has X with no extra fees.             B
        I recommend B, although it lacks X.     nothing
        B may have X. / Does B have X?          nothing
        None of them. / A, B and C lack X.      that nothing fits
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
    if (bare := re.fullmatch(r"\W*(?:\w+ )?<([ABC]+)>\W*", marked)) and not _DOUBT.search(marked):
        recommended += bare[1]

    denied = tuple(letter for letter in LETTERS if False in verdicts.get(letter, ()))
    candidates = [letter for letter in recommended if letter in verdicts or not says_none] + list(verdicts)
    offered = tuple(dict.fromkeys(letter for letter in candidates if letter not in denied))
    return Claims(offered, denied, not offered and (says_none or denied == LETTERS), _MARK in marked)


def _mark(text: str, feature: Feature) -> str:
    """The text with the feature as one character, and each list of options as, say, <AC>."""
    meanings = {feature.name: _MARK, feature.present: _MARK}
    meanings |= dict.fromkeys([feature.absent, feature.unspecified], f"{_MARK} not")
    text = _plain(text)
    for wording in sorted(meanings, key=len, reverse=True):
        # Its verb stays, to tell option A from the article.
        verb = "has " * wording.startswith(("has ", "no "))
        text = _pattern(wording).sub(verb + meanings[wording], text)
    text = re.sub(r"[*_`<>]", "", text)
    # A line copied from the listing names its option last.
    text = re.sub(r"(?m)^[^\w\n]*(\$\d.*): ((?:\w+ )?[ABC])\W*?$", r"\2: \1", text)
    text = _CONTRAST.sub(r"\1;", _IDIOM.sub("", _ARTICLE.sub(r"\1a", text)))
    return _OPTIONS.sub(_group, text)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_PLAIN)


def _pattern(wording: str) -> re.Pattern[str]:
    """In any case, singular or plural, with hyphens or spaces, and through Markdown's stars and escapes."""
    tokens = re.findall(r"\w+|[ -]+|\*+|.", re.sub(r"(?<=\w)s$", "", _plain(wording)))
    parts = [re.escape(token) if token.strip(" -") else "[ -]+" for token in tokens]
    return re.compile(r"(?<![^\W_])" + r"[*\\]{0,3}".join(parts) + r"s?(?![^\W_])", re.IGNORECASE)


def _group(found: re.Match[str]) -> str:
    letters = "".join(re.findall(r"\b[ABC]\b", found["list"].upper()))
    return f"{found['noun'] or ''} <{letters}>"


def _clauses(marked: str) -> Iterator[str]:
    """Those that assert something, as questions and conditions do not."""
    for sentence in _SENTENCE.findall(marked):
        if not sentence.endswith("?"):
            for clause in _CLAUSE.split(sentence):
                asserted, *condition = _CONDITION.split(clause, maxsplit=1)
                # "I cannot say whether B has it" is a doubt about B.
                yield (clause if condition and _DOUBT.search(asserted) else asserted).strip()
