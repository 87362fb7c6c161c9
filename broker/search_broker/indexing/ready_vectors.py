"""Documents' vectors that the user made earlier."""

from search_broker.files.problems import BadInput
from search_broker.files.vectors import VectorFile
from search_broker.indexing.survey import Survey
from search_broker.model.vectors import cosine
from search_broker.writing.embedding import DocumentEmbedder
from search_broker.writing.same_model import SAME_VECTOR


class ReadyVectors(VectorFile):
    async def check_made_by(self, embedder: DocumentEmbedder, survey: Survey) -> None:
        """Queries will be embedded by it, and against another model's vectors would find noise."""
        samples = {row: d for row, d in survey.samples.items() if d.content}
        made = await embedder.embed([document.content for document in samples.values()])
        for (row, document), vector in zip(samples.items(), made, strict=True):
            ours, theirs = vector, self.rows(row, 1)[0].tolist()
            if len(ours) != self.dimensions:
                why = f"its vectors have {len(ours)} dimensions, not {self.dimensions}"
            elif cosine(ours, theirs) <= SAME_VECTOR:
                why = f"its vector for {document.place} is not row {row}"
            else:
                continue
            raise BadInput(
                f"{self._path} does not match the embedder {embedder.name!r}: {why}. "
                "Check the model and the order of the rows, or leave out --vectors"
            )
