"""Real architectures that read single characters. With so few tokens, they train in moments."""

import string
from functools import cache

import numpy as np
import pytest

TEMPLATE = (
    "{% for message in messages %}<start>{{ message.role[0] }}{{ message.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<start>a{% endif %}"
)


class LengthReward:
    """Two members: the length of the reply, and that of the prompt."""

    def predict(self, episodes):
        return np.array([[len(x.actions[0]), len(x.observations[0])] for x in episodes])


def save_small_model(kind, folder, width=64):
    import tokenizers
    import torch
    import transformers as hf

    tokens = ["<end>", "<start>", "?", *string.ascii_lowercase, *string.digits, *" \n:UA"]
    core = tokenizers.Tokenizer(
        tokenizers.models.BPE({x: i for i, x in enumerate(tokens)}, [], unk_token="?")
    )
    core.decoder = tokenizers.decoders.Fuse()
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>", bos_token="<start>")
    tokenizer.chat_template = None if kind == "gpt2" else TEMPLATE
    sizes = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {} if kind == "gpt2" else {"intermediate_size": width, "num_key_value_heads": 1}
    if kind in ("mixtral", "qwen3_moe"):
        sizes |= {"num_local_experts": 4, "num_experts_per_tok": 2, "router_aux_loss_coef": 0.1}
        sizes |= {"moe_intermediate_size": width, "output_router_logits": True} if kind != "mixtral" else {}
    config = hf.AutoConfig.for_model(
        kind, vocab_size=len(tokens), eos_token_id=0, bos_token_id=1, initializer_range=0.1, **sizes
    )
    torch.manual_seed(0)
    hf.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """The folder of a "llama", a "mistral", or a "gpt2" that has no chat template and no pad token."""
    make = cache(lambda kind: save_small_model(kind, tmp_path_factory.mktemp(kind)))
    return lambda kind="llama": make(kind)
