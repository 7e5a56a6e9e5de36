"""From a `model` parameter to a checked description of one model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from preflab.errors import InputError, suggest
from preflab.files import find_artifact, read_json
from preflab.paths import locate

# The short names of Liang et al.'s code.
ALIASES = {
    "llama-2-7b": "meta-llama/Llama-2-7b-chat-hf",
    "llama-2-13b": "meta-llama/Llama-2-13b-chat-hf",
    "llama-3-8b": "meta-llama/Meta-Llama-3-8B-Instruct",
    "llama-3-70b": "meta-llama/Meta-Llama-3-70B-Instruct",
    "llama-3.1-8b": "meta-llama/Llama-3.1-8B-Instruct",
    "llama-3.1-70b": "meta-llama/Llama-3.1-70B-Instruct",
    "mistral-7b": "mistralai/Mistral-7B-Instruct-v0.2",
    "gemma-9b": "google/gemma-2-9b-it",
}
NO_THINKING = "no_thinking"  # an empty file beside a thinking model that was tuned to answer at once
_LOCAL_ONLY = ("adapter", "load_in_8bit", "load_in_4bit", "device_map", "max_memory")
_SERVER_ONLY = (
    "api_key_env",
    "max_concurrency",
    "max_retries",
    "timeout",
    "allow_parsed_scores",
    "extra_body",
)
# Fields of a request that are the stage's to set. Null keeps those of the second kind from being sent.
_OUR_FIELDS = ("model", "messages", "stream", "n", "max_tokens", "max_completion_tokens", "logprobs")
_OUR_FIELDS_OR_NULL = ("top_logprobs", "temperature", "top_p", "seed")


class ModelSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    name: str = Field(min_length=1)
    max_prompt_tokens: int | None = Field(None, ge=16)  # None: what the model's context leaves
    batch_size: int = Field(32, ge=1)
    thinking: bool | None = None  # None: as the model does by itself
    max_reasoning_tokens: int = Field(4096, ge=0)  # on top of a prompt's max_new_tokens

    adapter: str | None = None
    load_in_8bit: bool = False
    load_in_4bit: bool = False
    device_map: Literal["auto"] | None = None  # spread the layers over the GPUs, then memory, then disk
    max_memory: dict[str, str] | None = None  # device_map's most for each device, as {"cuda:0": "20GB"}

    base_url: str | None = None
    # The pattern keeps most pasted keys out.
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    max_concurrency: int = Field(8, ge=1, le=1024)
    max_retries: int = Field(5, ge=0)
    timeout: float = Field(120.0, gt=0)  # seconds
    allow_parsed_scores: bool = False
    extra_body: dict[str, JsonValue] = {}

    @property
    def is_server(self) -> bool:
        return self.base_url is not None or self.api_key_env is not None

    @property
    def reply_options(self) -> dict[str, Any]:
        """Those that change replies, where they are set. Without any, a model has its plain identity."""
        return self.model_dump(
            include={"thinking", "max_reasoning_tokens", "extra_body"}, exclude_defaults=True
        )

    @classmethod
    def read(cls, given: Any, **local_defaults: Any) -> Self:
        """From a name, a folder, a run folder or a dict. A folder that holds an adapter gives its base."""
        fields = dict(given) if isinstance(given, Mapping) else {"name": given}
        for key in fields.keys() - cls.model_fields.keys():
            raise InputError(f"The model has the unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        if isinstance(fields.get("name"), Path):
            fields["name"] = str(fields["name"])
        try:
            spec = cls(**fields)
        except ValidationError as error:
            # Without the value, which may be a key in the wrong place.
            first = error.errors()[0]
            raise InputError(f"The model's {first['loc'][0]} cannot be used: {first['msg']}.") from None
        for key in _LOCAL_ONLY if spec.is_server else _SERVER_ONLY:
            if fields.get(key):
                kind = "a local model, not for a server" if spec.is_server else "a server: give base_url too"
                raise InputError(f"The model's {key} is for {kind}.")
        if spec.is_server:
            _check_url(spec.base_url)
            _check_extra_body(spec.extra_body)
            return spec
        spec = spec.model_copy(update=local_defaults | fields)
        if spec.load_in_8bit and spec.load_in_4bit:
            raise InputError("load_in_8bit and load_in_4bit exclude each other.")
        spec = spec.model_copy(update=_locate(spec.name, spec.adapter))
        if spec.thinking is None and Path(spec.adapter or spec.name, NO_THINKING).is_file():
            return spec.model_copy(update={"thinking": False})
        return spec


def _check_url(url: str | None) -> None:
    if url is None:
        return
    if "@" in url or "?" in url:
        raise InputError("base_url must hold no password or query. Name the key's variable in api_key_env.")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(f"base_url {url!r} must look like http://localhost:8000/v1.")


def _check_extra_body(body: Mapping[str, Any]) -> None:
    for name, value in body.items():
        if name in _OUR_FIELDS or (name in _OUR_FIELDS_OR_NULL and value is not None):
            remedy = " To keep it from being sent, give null." * (name in _OUR_FIELDS_OR_NULL)
            raise InputError(f"The model's extra_body cannot set {name}, which each request sets.{remedy}")
    if body:
        from preflab.runs.parameters import refuse_secrets  # slow to load

        refuse_secrets("model", {"extra_body": body})


def _locate(name: str, adapter: str | None) -> dict[str, str | None]:
    if _is_path(name):
        folder = find_artifact(name, "model").resolve()
        if (folder / "adapter_config.json").is_file() and adapter is None:
            name, adapter = read_json(folder / "adapter_config.json")["base_model_name_or_path"], str(folder)
        elif (folder / "config.json").is_file():
            name = str(folder)
        else:
            raise InputError(f"{folder} is no model: it has no config.json.")
    if adapter is not None and _is_path(adapter):
        adapter = str(find_artifact(adapter, "model").resolve())
    return {"name": ALIASES.get(name, name), "adapter": adapter}


def _is_path(name: str) -> bool:
    """Whether it names a folder, present or not, and so is never sent to a model hub."""
    return name.startswith((".", "/", "~")) or name.count("/") > 1 or locate(name).is_dir()
