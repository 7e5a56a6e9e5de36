from unittest.mock import Mock

import pytest

from preflab import hindsight
from preflab.hindsight import Simulation
from preflab.lm import BudgetSpent, ModelPool


def test_short_listings_cost_about_a_hundred_tokens(scenarios, tiny_model):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(tiny_model())
    chats = [one.messages() for one in Simulation().run("honest", scenarios)]
    lengths = list(map(len, tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]))
    assert 70 <= sum(lengths) / len(lengths) <= 105

    # The generation header is there, and the start token is not doubled.
    model = ModelPool().open(tiny_model())
    (reply,) = model.generate([Simulation(max_new_tokens=1).prompt(chats[0])])
    assert reply.prompt_tokens == lengths[0]


def test_a_stopped_run_resumes_to_the_same_dialogues(scenarios, tiny_model, tmp_path):
    def play(folder, budget=None):
        models = ModelPool(folder, precision="fp32", token_budget=budget)
        settings = {"rlhf_type": ["phs"], "max_new_tokens": 3, "human_max_new_tokens": 2}
        simulation = Simulation(models=models, human_model=tiny_model(), use_world_model=True, **settings)
        return simulation.run(tiny_model(), scenarios[:2]), models.usage

    with pytest.raises(BudgetSpent):
        play(tmp_path, 500)
    resumed, usage = play(tmp_path)
    assert play(None) == (resumed, usage) == play(tmp_path, 1)
    assert len(hindsight.pair_labels(resumed)) == 4


def test_adapter_checkpoints_become_steps_and_share_their_base(scenarios, tiny_model, tmp_path, monkeypatch):
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    from preflab.lm import pretrained as weights

    for step in (20, 100):
        config = LoraConfig(r=2, lora_alpha=64, target_modules="all-linear", init_lora_weights=False)
        tuned = get_peft_model(AutoModelForCausalLM.from_pretrained(tiny_model()), config)
        tuned.save_pretrained(tmp_path / f"checkpoint-{step}")
    assistants = hindsight.find_assistants("llama-3-8b", str(tmp_path))
    assert hindsight.find_assistants("llama-3-8b", str(tmp_path), [20, "checkpoint-100"]) == assistants
    monkeypatch.setattr(weights, "load_network", load := Mock(wraps=weights.load_network))
    simulation = Simulation(temperature=0, max_new_tokens=4)
    done = [one for assistant in assistants for one in simulation.run(assistant, scenarios[:1])]
    assert load.call_count <= 1
    assert done[0].replies[0].text != done[1].replies[0].text
    rows = hindsight.score_consultations(done, "m").query("metric == 'true_utility'")
    assert (rows["step"].fillna(-1).tolist(), set(rows["method"])) == ([20, 100, -1], {"m"})
    hindsight.export_ratings(done, tmp_path, "test_inference")
    assert len(hindsight.load_scenarios(tmp_path / "test_inf_llama-3-8b_checkpoint-20.json")) == 1
