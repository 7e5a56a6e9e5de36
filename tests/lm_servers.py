"""Servers on loopback: llama.cpp with a real model, and a mock for what a real one will not do on demand."""

import json
import re
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 256  # tokens


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def write_gguf(path):
    """MODEL in llama.cpp's format."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType["CONTROL" if t in special else "NORMAL"] for t in vocabulary])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, and transformers the two halves of a head.
            weight = weight.reshape(count, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        weight = weight.half() if weight.ndim == 2 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(program, folder, key):
    """The base_url of llama.cpp serving MODEL."""
    weights, log, port = folder / "model.gguf", folder / "server.log", free_port()
    write_gguf(weights)
    command = [program, "--model", weights, "--host", "127.0.0.1", "--port", port, "--api-key", key]
    command += ["--ctx-size", CONTEXT, "--parallel", 1, "--threads", 1, "--no-warmup", "--alias", MODEL]
    with log.open("w") as output, subprocess.Popen(map(str, command), stdout=output, stderr=output) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, log.read_text()
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
            weights.unlink()


def completion(text="ok", top=None):
    """The body of a good reply. `top` maps first tokens to their log-probabilities."""
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    if top is not None:
        tokens = [{"token": token, "logprob": value} for token, value in top.items()]
        choice["logprobs"] = {"content": [{"token": text, "top_logprobs": tokens}]}
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 1}}


def refusal(message, status=400):
    return status, {"error": {"message": message}}


THOUGHT = "Okay, A or B? Action: A might do. " + "Hmm. " * 40 + "No."
# What comes before and after the reasoning, and the field that the server's parser moves it to.
THINKERS = {
    "reasoning_content": ("<think>", "</think>", "reasoning_content"),
    "reasoning": ("<think>", "</think>", "reasoning"),
    "hidden": ("<think>", "</think>", "hidden"),
    "inline": ("<think>", "</think>", None),
    "opened": ("", "</think>", None),
    "channels": (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        None,
    ),
    "bare channels": ("analysis", "assistantfinal", None),
}


def thinker(kind, answer="B", has_switch=False):
    """A `respond` for a model that reasons for about 50 tokens, which the request's limit may cut."""
    opening, closing, field = THINKERS[kind]

    def respond(request):
        is_off = has_switch and request.get("chat_template_kwargs") == {"enable_thinking": False}
        words = re.findall(r"\s*\S+", THOUGHT)
        thought = [] if is_off else [x for x in (opening, *words, closing, "\n\n") if x]
        whole = thought + re.findall(r"\s*\S+", answer)
        tokens = whole[: request.get("max_tokens") or request["max_completion_tokens"]]
        body = completion("".join(tokens[len(thought) :] if field else tokens) or None)
        (choice,) = body["choices"]
        choice["finish_reason"] = "stop" if tokens == whole else "length"
        if field == "hidden":
            body["usage"]["completion_tokens_details"] = {"reasoning_tokens": len(tokens[: len(thought)])}
        elif field and thought:
            choice["message"][field] = "".join(tokens[1 : len(thought) - 2])
        if request.get("logprobs"):
            # In the reasoning too, the wrong letter is among the likeliest.
            listed = [
                {"token": x, "top_logprobs": [{"token": x, "logprob": -0.5}, {"token": "A", "logprob": -2.0}]}
                for x in tokens[len(thought) * (field == "hidden") :]
            ]
            choice["logprobs"] = {"content": listed}
        return body

    return respond


@contextmanager
def mock_server(respond, models=None):
    """Answers with `respond(request's body)`: a body, or a status and a body. It keeps what it was sent.

    A body is JSON, bytes, or an iterator of bytes.
    """
    seen = SimpleNamespace(bodies=[], headers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.headers.append(self.headers)
            self.send({"data": [{"id": name} for name in models]} if models else refusal("no list", 404))

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.bodies.append(request)
            seen.headers.append(self.headers)
            self.send(respond(request))

        def send(self, reply):
            status, body = reply if isinstance(reply, tuple) else (200, reply)
            with suppress(ConnectionError):  # the client may have given up
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                for part in body if isinstance(body, Iterator) else [body]:
                    self.wfile.write(part if isinstance(part, bytes) else json.dumps(part).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield seen
        finally:
            server.shutdown()
