"""The backends that a run writes to."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from search_broker.components import Components
from search_broker.indexing.job import IndexOptions
from search_broker.model.errors import BackendError, ConfigError, InvalidQuery
from search_broker.model.filter_syntax import parse_scope
from search_broker.model.writing import Writable
from search_broker.search.backend.tenants import NamesNoIndex
from search_broker.search.federation.layout import Layout
from search_broker.settings.schema import BrokerSettings
from search_broker.settings.services import AdapterInstance
from search_broker.settings.spelling import suggest
from search_broker.writing.choosing import holding
from search_broker.writing.corpus import Corpus
from search_broker.writing.patience import BATCH
from search_broker.writing.round import Skipped
from search_broker.writing.targets import Target


def open_corpus(
    settings: BrokerSettings, options: IndexOptions, notes: list[str], stack: AsyncExitStack
) -> Corpus:
    """Everything opened is closed by `stack`."""
    components = _open(settings, options.backends, stack)
    corpora = set()
    for name in options.backends or settings.backends:
        backend = components.backends[name]
        if isinstance(backend.adapter, Writable):
            corpora.add(holding(backend.settings))
            continue
        message = f"backend {name!r}, as its type, {backend.settings.type}, cannot be written to"
        if options.backends:
            raise ConfigError(f"cannot use {message}")
        notes.append(f"passed over {message}")
    if not corpora:
        raise ConfigError("\n  ".join(["no backend can be written to", *notes]))
    components.writes.patience = BATCH
    scope = {} if options.scope is None else parse_scope(options.scope)
    try:
        targets = components.writes.targets(options.corpus, options.backends, scope)
    except NamesNoIndex as error:
        raise InvalidQuery(f"--{error}") from None
    except InvalidQuery as error:
        hint = ": choose with --corpus or --backend" if len(corpora) > 1 else ""
        raise ConfigError(f"{error}{hint}") from None
    try:
        corpus = components.writes.corpus_to_fill(targets, scope)
    except InvalidQuery as error:
        raise ConfigError(f"{error} (--backend)") from None
    _require_vectors(targets, options)
    if options.split and (blind := [target.name for target in targets if not target.can_find]):
        raise ConfigError(
            f"backend {blind[0]!r} cannot list its documents, so --split would leave stale ones"
        )
    return corpus


def require_all_live(corpus: Corpus) -> None:
    """A run stops at the first failure, so that the backends drift no further apart."""
    for target, error in corpus.round.errors.items():
        if not isinstance(error, Skipped):
            reason = f"backend {target.name!r}: {error.reason}"
            raise BackendError(reason, error.fault, detail=error.detail)


def notes_of(corpus: Corpus) -> list[str]:
    return [f"backend {t.name!r}: {note}" for t in corpus.targets for note in t.store.notes()]


def _open(
    settings: BrokerSettings, names: Sequence[str] | None, stack: AsyncExitStack
) -> Components:
    """Only the chosen backends, with their shards and embedders: others may not be installed."""
    if names is not None and not names:
        raise ConfigError("--backend names no backend")
    for name in names or ():
        if name not in settings.backends:
            hint = suggest(name, settings.backends, "Backends")
            raise ConfigError(f"unknown backend {name!r}. {hint}")
    layout = Layout(settings.backends)
    lists = (layout.lists[layout.list_of[name]] for name in names or settings.backends)
    chosen = {name: settings.backends[name] for shards in lists for name in shards}
    unused = dict.fromkeys(("feedback", "metrics", "traces"), False)
    used = filter(None, (each.embedder for each in chosen.values()))
    kept = {"backends": chosen, "embedders": {name: settings.embedders[name] for name in used}}
    components = Components(
        settings.model_copy(update={**kept, "rerank": None, "stages": [], **unused})
    )
    # An adapter that was passed as an object is the caller's, who may go on to search with it.
    given = [
        b.guard for b in components.backends.values() if isinstance(b.settings, AdapterInstance)
    ]
    for guard in components.guards:
        for plugin in () if guard in given else guard.plugins:
            stack.push_async_callback(plugin.aclose)

    async def close_tenants() -> None:
        for adapter in components.tenants_adapters:
            await adapter.aclose()

    stack.push_async_callback(close_tenants)
    stack.push_async_callback(components.writes.aclose)
    return components


def _require_vectors(targets: Sequence[Target], options: IndexOptions) -> None:
    for target in targets:
        if target.needs_vector and not target.embedder and not options.vectors:
            raise ConfigError(
                f"backend {target.name!r} needs vectors: give it an `embedder`, pass --vectors, "
                "or choose other backends with --backend"
            )
    if options.vectors and not any(target.needs_vector for target in targets):
        raise ConfigError("--vectors was given, but none of these backends stores vectors")
