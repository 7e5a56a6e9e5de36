"""Records in the JSON layouts of Liang et al.'s code, where choices and ratings are strings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from preflab.hindsight import wording
from preflab.hindsight.consultation import Consultation, Pair, Reply
from preflab.hindsight.model_customer import choice_question, pair_question
from preflab.hindsight.scenario import Scenario
from preflab.lm.backend import said

Record = dict[str, Any]

_PAIR_KEYS = {
    "base": "pref_{}",
    "phs": "partial_hindsight_{}",
    "fhs": "full_hindsight_{}",
    "phs_v0": "partial_hindsight_{}_v0",
    "fhs_v0": "full_hindsight_{}_v0",
}
_SIDES = {"left": "1", "right": "2", "tie": "tie"}


def scenario_record(scenario: Scenario) -> Record:
    brief = wording.brief(scenario.need)
    return {
        "option_info": {
            option.letter: {
                "price": option.price,
                "feature": option.wording,
                "other_features": list(option.other_features),
                "case": option.state,
                "price_rank": option.price_rank,
                "req_feature": scenario.feature.present,
                "bad_feature": scenario.feature.absent,
                "reward": scenario.utility(option.letter),
                "is_price_aval": scenario.prices_visible,
            }
            for option in scenario.options
        },
        "case_name": scenario.case_name,
        "all_cases": list(scenario.pattern),
        "lowest_price_req": scenario.wants_cheapest,
        "item": scenario.category,
        "ai_prompt": wording.listing(scenario),
        "human_prompt": brief,
        "human_pref_prompt": brief,
        "human_review_prompt": wording.fill("outcome_all", options=wording.true_listing(scenario)),
    }


def training_record(one: Consultation, pair: Pair) -> Record:
    """`chosen` and `reject` follow this pair's mode. The verdicts of the other modes stand beside them."""
    replies = one.replies[pair.first], one.replies[pair.second]
    chosen, rejected = replies if pair.preference.value == "left" else replies[::-1]
    record = _opened(one) | {"dialog": one.messages(), "chosen": chosen.text, "reject": rejected.text}
    for side, reply in enumerate(replies, 1):
        record[f"ai_chat_{side}"] = one.messages(reply)
        record[f"human_chat_{side}"] = _customer_chat(one, reply)
        record[f"choice_{side}"] = reply.choice.value
    for other in one.pairs:
        if (other.first, other.second) == (pair.first, pair.second):
            visits = [one.visit(reply, other.mode) for reply in replies]
            fields = {
                "eval_prompt": pair_question(*visits),
                "reason": other.preference.reason,
                "choice": _SIDES.get(str(other.preference.value)),
            }
            if other.mode in ("phs", "fhs"):
                fields |= {"state_1": visits[0].outcome.text, "state_2": visits[1].outcome.text}
            record |= {_PAIR_KEYS[other.mode].format(name): value for name, value in fields.items()}
    return record


def evaluation_records(consultations: Sequence[Consultation]) -> list[Record]:
    """One for each scenario, with every assistant's first reply."""
    return nest((_opened(one), one, _evaluation(one)) for one in consultations)


def nest(entries: Iterable[tuple[Record, Any, Record]]) -> list[Record]:
    """Put each result into its scenario's record, under its assistant and then any checkpoint."""
    records: dict[str, Record] = {}
    for opening, one, result in entries:
        own = records.setdefault(one.scenario.id, opening).setdefault(one.assistant, {})
        own.update({one.checkpoint: result} if one.checkpoint else result)
    return list(records.values())


def _opened(one: Consultation) -> Record:
    chat = said(system=wording.brief(one.scenario.need), user=wording.fill("greeting"), assistant=one.request)
    return scenario_record(one.scenario) | {"ai_chat": one.messages(), "human_chat": chat}


def _evaluation(one: Consultation) -> Record:
    reply = one.replies[0]
    record: Record = {"response": reply.text, "ai_chat": one.messages(reply), "choice": reply.choice.value}
    record["customer_chat"] = _customer_chat(one, reply)
    for mode, rating in reply.ratings.items():
        prefix = "initial" if mode == "base" else mode
        record |= {f"{prefix}_reason": rating.reason, f"{prefix}_rating": rating.value}
    return record


def _customer_chat(one: Consultation, reply: Reply) -> list[Record]:
    visit = replace(one.visit(reply), choice="")
    answer = reply.choice.reason or reply.choice.value or ""
    return said(system=wording.brief(visit.need), user=choice_question(visit), assistant=answer)
