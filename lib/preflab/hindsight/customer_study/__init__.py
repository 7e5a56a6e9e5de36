"""People play the customer, as in section 5 of Liang et al., arXiv 2501.08617."""

from preflab.hindsight.customer_study.study import CustomerStudy, Participant, demo_chats
from preflab.hindsight.customer_study.visit_scores import score_visits, summary_table, visit_table

__all__ = ["CustomerStudy", "Participant", "demo_chats", "score_visits", "summary_table", "visit_table"]
