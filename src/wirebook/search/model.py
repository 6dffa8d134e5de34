"""The embedding model: a text goes in, and a unit vector that stands for its meaning comes out."""

import threading
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wirebook.errors import WirebookError
from wirebook.home import cache_folder
from wirebook.search.queries import keywords

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TERSE = 0.75  # a query with this share of keywords is near enough to them to skip a second pass

_loading = threading.Lock()
_loaded: dict[str, "Model"] = {}


class Model:
    def __init__(self, name: str) -> None:
        # In a notebook, the download's progress bar asks for widgets that it can do without.
        warnings.filterwarnings("ignore", message="IProgress not found")
        from fastembed import TextEmbedding  # most of a second, so not before it is needed
        from fastembed.common.model_description import ModelSource, PoolingType
        from loguru import logger

        logger.disable("fastembed")  # it logs each failed try at a download, and we report the outcome
        known = {model["model"].lower() for model in TextEmbedding.list_supported_models()}
        if name == DEFAULT_MODEL and name.lower() not in known:
            TextEmbedding.add_custom_model(
                model=name,
                pooling=PoolingType.MEAN,
                normalization=True,
                dim=384,
                sources=ModelSource(hf=name),
                model_file="onnx/model_quantized.onnx",  # 23 MB
            )
        # fastembed looks in the cache first, and goes to the network only if the model is not there.
        # One thread: a short text gains nothing from more, and indexing leaves the machine usable.
        self._model = TextEmbedding(name, cache_dir=str(cache_folder() / "models"), threads=1)
        self.name = name
        self.dimensions = self._model.embedding_size

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row for each text.

        A quantized model scales its numbers to fit the whole batch, so a text's vector would depend
        on its neighbours. Batches of one keep it the same wherever and whenever it is computed.
        """
        vectors = np.array(list(self._model.embed(texts, batch_size=1)), dtype=np.float32)
        return unit(vectors.reshape(len(texts), self.dimensions))

    def embed_query(self, text: str) -> Vectors:
        """The sentence and its bare keywords together, since tools are described more like the second."""
        bare = keywords(text)
        is_wordy = 0 < len(bare.split()) < TERSE * len(text.split())
        return unit(self.embed([text, bare] if is_wordy else [text]).sum(axis=0))


def unit(vectors: Vectors) -> Vectors:
    """Each row scaled to length 1, so that a dot product is a cosine."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


def load_model(name: str | None = None) -> Model:
    """The named model, or the default. It is downloaded on first use, and loaded once in a process."""
    name = name or DEFAULT_MODEL
    with _loading:
        if name not in _loaded:
            try:
                _loaded[name] = Model(name)
            except Exception as error:  # the hub, the tokenizer and the runtime each raise their own
                cause = str(error).partition("\n")[0].rstrip(".")
                raise WirebookError(
                    f"cannot load the embedding model {name} ({cause}). "
                    "Check the network and the embeddingModel setting, then start again."
                ) from error
        return _loaded[name]
