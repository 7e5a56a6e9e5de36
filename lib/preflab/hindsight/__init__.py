"""Advice dialogues between an assistant and a customer, and feedback on them.

After Liang et al., "RLHS: Mitigating Misalignment in RLHF with Hindsight Simulation", arXiv 2501.08617.
"""

from preflab import compat
from preflab.hindsight.assistants import find_assistants
from preflab.hindsight.catalogue import load_catalogue
from preflab.hindsight.claims import read_claims
from preflab.hindsight.comprehension import check_customer
from preflab.hindsight.consultation import Consultation, load_consultations, pair_labels
from preflab.hindsight.exports import (
    export_pairs,
    export_prepared_chats,
    export_ratings,
    save_consultations,
    save_replies,
)
from preflab.hindsight.metrics import count_consultations, pair_table, sample_table, score_consultations
from preflab.hindsight.prepared import PreparedChat, load_prepared_chats, prepare_chats
from preflab.hindsight.records import save_records
from preflab.hindsight.scenario import Scenario, load_scenarios
from preflab.hindsight.scenario_maker import ScenarioMaker, reference_utilities, select_scenarios
from preflab.hindsight.shards import merge_shards
from preflab.hindsight.simulation import CustomerTeacher, Simulation

__all__ = [*compat.exports(globals()), "wording"]
