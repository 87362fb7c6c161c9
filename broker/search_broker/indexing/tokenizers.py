"""The tokenizers that size a run's chunks."""

from contextlib import aclosing

from search_broker.indexing.reading.sizing import Sizing
from search_broker.model.contracts import Tokenizer, Tokenizes
from search_broker.model.errors import BackendError, ConfigError
from search_broker.settings.registry import plugin_class
from search_broker.settings.schema import BrokerSettings
from search_broker.settings.services import EmbedderSettings
from search_broker.writing.choosing import holding
from search_broker.writing.corpus import Corpus


async def sizing_for(
    settings: BrokerSettings, corpus: Corpus, characters: int, notes: list[str]
) -> Sizing:
    """Backends that the run leaves out count too: a chunk's id must mean one text in all."""
    held = {holding(target.backend.settings) for target in corpus.targets}
    used = {each.embedder for each in settings.backends.values() if holding(each) in held}
    opened = {t.embedder.name: t.embedder.plugin for t in corpus.targets if t.embedder}
    tokenizers = []
    for name in sorted(filter(None, used)):
        section = settings.embedders[name]
        try:
            plugin = opened.get(name)
            tokenizer = await (_tokenizer(plugin) if plugin else _borrowed(section))
        except (BackendError, ConfigError) as error:
            if name in opened and isinstance(error, BackendError):
                reason = f"embedder {name!r}: {error.reason}"
                raise BackendError(reason, error.fault, detail=error.detail) from error
            notes.append(f"chunks were not sized for embedder {name!r}, which could not be loaded")
        else:
            tokenizers += [(section.document_prefix, tokenizer)] if tokenizer else []
    return Sizing(characters, tokenizers)


async def _tokenizer(plugin: object) -> Tokenizer | None:
    return await plugin.tokenizer() if isinstance(plugin, Tokenizes) else None


async def _borrowed(section: EmbedderSettings) -> Tokenizer | None:
    kind = plugin_class("embedders", section.type)
    if not hasattr(kind, "tokenizer"):
        return None
    async with aclosing(kind(section)) as plugin:
        return await _tokenizer(plugin)
