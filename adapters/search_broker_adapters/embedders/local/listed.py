"""A model that fastembed lists, and knows how to run. All of it blocks, even the import."""

from fastembed import TextEmbedding
from fastembed.common.model_description import DenseModelDescription

from search_broker.plugin import BackendError, Vector
from search_broker_adapters.embedders.local.model import Model
from search_broker_adapters.embedders.local.settings import DOWNLOAD_ADVICE, LocalEmbedderSettings
from search_broker_adapters.local_models.library import fetch, limit_tokens


class ListedModel(Model):
    def __init__(self, name: str, settings: LocalEmbedderSettings) -> None:
        description = _describe(name)
        super().__init__(description.size_in_GB * 1e9, settings.threads)
        path = str(settings.path or fetch(description, DOWNLOAD_ADVICE))
        # Without `cache_dir`, fastembed would make a folder in /tmp.
        self._model = TextEmbedding(
            name, cache_dir=path, specific_model_path=path, threads=self.threads_per_text
        )
        self.max_tokens = limit_tokens(self._model, settings.max_tokens)

    def _embed(self, text: str, *, is_query: bool) -> Vector:
        """A few models, such as jina-embeddings-v3, treat a query otherwise than a document."""
        [made] = self._model.query_embed([text]) if is_query else self._model.embed([text])
        vector: Vector = made.tolist()
        return vector

    def _count_tokens(self, text: str) -> int:
        return self._model.token_count(text)


def _describe(name: str) -> DenseModelDescription:
    try:
        return TextEmbedding._get_model_description(name)
    except ValueError:
        raise BackendError(
            f"fastembed has no model {name!r}: choose one of "
            "TextEmbedding.list_supported_models(), or set `path` to a folder"
        ) from None
