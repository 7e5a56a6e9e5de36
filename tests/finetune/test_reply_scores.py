"""The forward pass that reads shared tokens once, against the plain one."""

import pytest
import torch
import transformers

from preflab.finetune.reply_scores import IGNORED, score_replies_only

SIZES = {"vocab_size": 50, "num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 16}


@pytest.mark.parametrize("are_pairs", [False, True])
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_common_start_is_read_once_and_gives_the_same_gradients(family, are_pairs):
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(family, **SIZES)
    )
    ids, places = torch.randint(50, (6, 100)), torch.arange(100)
    ids[:, :70] = ids[0, :70]
    ids[3:, :80] = ids[:3, :80]
    mask = (places < torch.tensor([100, 90, 85, 83, 100, 95])[:, None]).long()
    labels = ids.masked_fill((places < 80) | (mask == 0), IGNORED)
    read = []
    network.eval().get_input_embeddings().register_forward_hook(lambda _, x, __: read.append(x[0].numel()))

    def gradients(**options):
        loss = network(input_ids=ids, attention_mask=mask, labels=labels, **options).loss
        return torch.autograd.grad(loss, list(network.parameters()))

    plain = gradients()
    score_replies_only(network, are_pairs=are_pairs)
    torch.testing.assert_close(gradients(fused_lm_head=True), plain, atol=1e-5, rtol=1e-4)
    assert read[1] == 70 and sum(read[1:]) < read[0] / 2
