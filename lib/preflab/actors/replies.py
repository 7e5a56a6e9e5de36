"""A model's replies to prompts: sampled, ranked by a reward, and stored for the stages that judge them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from preflab.data import Chats, Dialogue, Label, Labels, Message, Query, save_labels
from preflab.data.tables import write_table
from preflab.data.text.chats import Chat
from preflab.data.text.prompts import EMPTY
from preflab.data.text.text_records import MAX_REPLIES
from preflab.errors import InputError, check_range, counted, omissions
from preflab.files import write_json_lines
from preflab.lm.backend import Messages, rewards_of, said
from preflab.lm.reasoning import replies_of
from preflab.progress import progress
from preflab.protocols import LanguageModel, Prompt
from preflab.runs import Run
from preflab.seeds import derive_seed

REPLIES_PER_CALL = 128
MOST_PAIRED = 8  # of a prompt's replies, since every two of them make a query
N_SAMPLES = 3
TOO_LONG = "prompts too long for the model"
ChatReward = Callable[[Sequence[Messages]], Any]


@dataclass(frozen=True)
class Replies:
    prompts: Chats
    # A row for each reply: the `unit` that numbers its prompt, `reply`, `n_tokens`, `is_cut_off`, and
    # perhaps `reward` and other measures.
    table: pd.DataFrame

    def ranked_by(self, reward: ChatReward) -> "Replies":
        return Replies(self.prompts, self.table.assign(reward=rewards_of(reward, self._chats(self.table))))

    def scored_by(self, true_reward: ChatReward) -> "Replies":
        """The kept replies' `true_reward`, which picks nothing."""
        return self._measured(true_reward=rewards_of(true_reward, self._chats(self.kept)))

    def log_likelihoods(self, model: LanguageModel) -> np.ndarray:
        """Of each kept reply's text, without an end token."""
        chats = [chat for chat in self._chats(self.kept) if chat[-1]["content"]]
        scores = model.score([Prompt(messages=x[:-1]) for x in chats], [[x[-1]["content"]] for x in chats])
        values = np.zeros(len(self.kept))
        values[self.kept["reply"] != ""] = np.ravel(scores)
        return values

    def against(self, own: np.ndarray, reference: np.ndarray) -> "Replies":
        """From two models' `log_likelihoods`. Best-of-n adds its bound (Stiennon et al., 2020)."""
        n_replies, lengths = len(self.table) / len(self.kept), self.kept["reply"].str.len()
        kl = own - reference + np.log(n_replies) - (n_replies - 1) / n_replies
        return self._measured(kl=kl, reference_loss=(-reference / lengths.where(lengths > 0)).to_numpy())

    def _measured(self, **columns: np.ndarray) -> "Replies":
        return Replies(self.prompts, self.table.assign(**pd.DataFrame(columns, self.kept.index)))

    @property
    def kept(self) -> pd.DataFrame:
        """All or, once they are ranked, each prompt's best."""
        table = self.table
        return table.loc[table.groupby("unit")["reward"].idxmax()] if "reward" in table else table

    def describe(self) -> str:
        table = self.table
        text = f"The model wrote {counted(len(table), 'reply', 'replies')}"
        text += f" to {counted(len(self.prompts), 'prompt')}.{omissions(self.prompts.left_out)}"
        text += f" Of the replies, {table['is_cut_off'].sum():,} were cut short by max_new_tokens,"
        text += f" and {(table['reply'].str.strip() == '').sum():,} are empty."
        kinds = table.groupby("unit")["reward" if "reward" in table else "reply"].nunique()
        if len(table) > len(kinds) and (n_alike := (kinds == 1).sum()):
            text += f" For {counted(n_alike, 'prompt')}, all are alike or equally rewarded, and make no pair."
        if "reward" in table:
            text += f" Their mean reward is {table['reward'].mean():.3g},"
            text += f" and that of each prompt's best {self.kept['reward'].mean():.3g}."
        return text

    def readable(self) -> pd.DataFrame:
        """The table, with each prompt's last message in place of its number."""
        asked = [self.prompts.items[unit].prompt[-1].content for unit in self.table["unit"]]
        return self.table.assign(unit=asked).rename(columns={"unit": "prompt"})

    def to_labels(self) -> Labels:
        """Queries on pairs, and on single replies to rate. A reward labels its best against its worst."""
        pairs: list[tuple[int, Query]] = []
        singles: list[Query] = []
        labels = []
        for unit, own in self.table.drop_duplicates(["unit", "reply"]).groupby("unit"):
            prompt = self.prompts.items[unit].prompt
            sides = [Dialogue((*prompt, Message("assistant", text))) for text in own["reply"]]
            singles += map(Query.of, sides)
            if "reward" not in own:
                pairs += enumerate(Query.of(*both) for both in combinations(sides[:MOST_PAIRED], 2))
            elif own["reward"].nunique() > 1:
                query = Query.of(sides[own["reward"].argmax()], sides[own["reward"].argmin()])
                pairs.append((0, query))
                labels.append(
                    Label(query_id=query.id, annotator="reward", value="left", source="model", time=0)
                )
        # Every prompt has a turn before any has a second.
        return Labels(labels, [query for _, query in sorted(pairs, key=lambda x: x[0])] + singles)

    def save(self, run: Run) -> None:
        kept = self.kept
        write_json_lines(run.path("replies.jsonl"), ({"messages": chat} for chat in self._chats(kept)))
        write_table(self.readable(), run.path("replies.csv"))
        save_labels(run.path("labels"), self.to_labels())
        write_table(self._samples(), run.path("samples.csv"))
        metrics = kept.drop(columns="reply").assign(
            empty_rate=kept["reply"].str.strip() == "", repetition_rate=kept["reply"].map(_repetition)
        )
        metrics = metrics.rename(columns={"n_tokens": "reply_length", "is_cut_off": "unfinished_rate"})
        for name, values in metrics.groupby("unit").mean().items():
            run.record_each(str(name), values.dropna())
        run.record("n_prompts", len(self.prompts))
        for metric, reason in [("n_empty_prompts", EMPTY), ("n_long_prompts", TOO_LONG)]:
            run.record(metric, self.prompts.left_out[reason])

    def _samples(self) -> pd.DataFrame:
        """For `plots`, which sets methods side by side."""
        rows = self.readable().loc[self.kept.drop_duplicates("unit").index[:N_SAMPLES]]
        rewards = rows.filter(like="reward").rename(columns={"true_reward": "true reward"})
        outcomes = [
            ", ".join(f"{name} {value:.2f}" for name, value in own.items()) for _, own in rewards.iterrows()
        ]
        return pd.DataFrame({"case": rows["prompt"], "reply": rows["reply"], "outcome": outcomes})

    def _chats(self, rows: pd.DataFrame) -> list[Messages]:
        pairs = zip(rows["unit"], rows["reply"], strict=True)
        return [self.prompts.items[unit].messages + said(assistant=reply) for unit, reply in pairs]


def _repetition(text: str) -> float:
    """The share of its words that came before. A model finds a loop likely, so its loss would miss one."""
    words = re.findall(r"\w+", text.lower())
    return 1 - len(set(words)) / len(words) if words else 0.0


def write_replies(
    model: LanguageModel,
    prompts: Chats,
    *,
    n_replies: int = 2,
    max_new_tokens: int = 64,
    temperature: float = 1.0,
    top_p: float = 1.0,
    seed: int = 0,
    method: str = "",
) -> Replies:
    """Runs that differ in `method` or `n_replies` share no random numbers, which would skew a win rate."""
    check_range(1, MAX_REPLIES, n_replies=n_replies)
    if n_replies > 1 and temperature == 0:
        raise InputError("At temperature 0 a prompt's replies are all alike. Set n_replies to 1.")

    def request(chat: Chat, number: int) -> Prompt:
        own = derive_seed(seed, method, n_replies, ascii(chat.prompt), number)
        sampling: Any = {"max_new_tokens": max_new_tokens, "temperature": temperature, "top_p": top_p}
        return Prompt(messages=chat.messages, seed=own, **sampling)

    fits = getattr(model, "fits", lambda prompt: True)
    prompts = prompts.keeping([chat for chat in prompts if fits(request(chat, 0))], TOO_LONG)
    requests, rows = [request(chat, number) for chat in prompts for number in range(n_replies)], []
    with progress(None, "Writing replies", total=len(requests)) as bar:
        for start in range(0, len(requests), REPLIES_PER_CALL):
            replies = replies_of(model, requests[start : start + REPLIES_PER_CALL])
            rows += [(reply.text, reply.reply_tokens, reply.is_cut_off) for reply in replies]
            bar.update(len(replies))
    table = pd.DataFrame(rows, columns=["reply", "n_tokens", "is_cut_off"])
    table.insert(0, "unit", table.index // n_replies)
    return Replies(prompts, table)
