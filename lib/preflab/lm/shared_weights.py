"""One copy of each model in memory, with adapters swapped in as needed."""

import warnings
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import torch

from preflab.lm.answer_cache import request_key
from preflab.lm.pretrained import load_config, load_network, load_tokenizer, reading
from preflab.lm.spec import ModelSpec

_loaded: WeakValueDictionary[str, "Weights"] = WeakValueDictionary()


def edition(name: str, file: str = "config.json") -> Any:
    """What changes when the files behind a name do: a folder's sizes and times, or the hub's commit."""
    if Path(name).is_dir():
        files = sorted(path for path in Path(name).iterdir() if path.is_file())
        return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    from transformers.utils import cached_file

    with reading(name):
        return Path(str(cached_file(name, file))).parent.name


class Weights:
    def __init__(self, spec: ModelSpec, device: torch.device, dtype: torch.dtype, key: str) -> None:
        self.key = key
        self.network = load_network(spec, device, dtype).eval()
        self.tokenizer = load_tokenizer(spec.name)
        self._adapters: set[str] = set()
        self._active: str | None = None

    @staticmethod
    def shared(spec: ModelSpec, device: torch.device, dtype: torch.dtype) -> "Weights":
        load_config(spec.name)
        form = (str(device), str(dtype), spec.load_in_8bit, spec.load_in_4bit)
        key = request_key(spec.name, edition(spec.name), form)
        if (weights := _loaded.get(key)) is None:
            weights = _loaded[key] = Weights(spec, device, dtype, key)
        return weights

    def add_adapter(self, source: str) -> str:
        """Returns its key for `use`."""
        key = request_key(source, edition(source, "adapter_config.json"))
        if key not in self._adapters:
            self._active = "unknown"  # loading switches to the new one, even if it then fails
            with reading(source), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Already found a `peft_config`")
                self.network.load_adapter(source, adapter_name=key)
            self._adapters.add(key)
            self.network.eval()
        return key

    def use(self, adapter: str | None) -> None:
        if adapter == self._active:
            return
        if adapter is not None:
            self.network.enable_adapters()
            self.network.set_adapter(adapter)
        elif getattr(self.network, "peft_config", None):
            self.network.disable_adapters()
        self._active = adapter
