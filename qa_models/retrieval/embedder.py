"""Dense vectors for passages and queries, from static token embeddings."""

import functools
import gzip
import itertools
import pathlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tokenizers

EMBEDDER_DIRECTORY = pathlib.Path(__file__).parent.parent / "pretrained" / "embedder"
TOKENIZER_FILE = "tokenizer.json.gz"
TABLE_FILE = "table.npy"
SCALES_FILE = "scales.npy"
# Stored with an index's vectors. Change it with the weights, so that they are computed again.
EMBEDDER_ID = "potion-retrieval-32M-256"
# A component of a unit vector times this is its int8 value. Components above 0.4 are clipped.
VECTOR_SCALE = 127 / 0.4

_CACHED_WORD_COUNT = 1 << 17
_MAX_CACHED_WORD_LENGTH = 200
_EPSILON = 1e-12


class Embedder:
    """Embeds a text as the normalized sum of its tokens' vectors (Model2Vec's method).

    Args:
        directory: Has the tokenizer, an int8 table `[tokens, width]` and its row scales.
    """

    def __init__(self, directory: pathlib.Path) -> None:
        definition = gzip.decompress((directory / TOKENIZER_FILE).read_bytes())
        self._tokenizer = tokenizers.Tokenizer.from_buffer(definition)
        self._table = np.asarray(np.load(directory / TABLE_FILE, mmap_mode="r"))
        self._scales = np.load(directory / SCALES_FILE)
        self._tokenize_cached_word = functools.lru_cache(_CACHED_WORD_COUNT)(self._tokenize_word)

    def has_word(self, word: str) -> bool:
        """Whether `word` is one token, and so a common English word or name."""
        return self._tokenizer.token_to_id(word) is not None

    def embed_text(self, text: str) -> np.ndarray:
        """Returns a float32 unit vector `[width]`, or zeros if no token of `text` is known."""
        ids = self._tokenize(text)
        return _normalize(self._scales[ids] @ self._table[ids].astype(np.float32))

    def embed_passages(self, texts: Sequence[str]) -> np.ndarray:
        """Returns int8 vectors `[len(texts), width]`, scaled by `VECTOR_SCALE`."""
        vectors = np.zeros((len(texts), self._table.shape[1]), np.int8)
        for index, text in enumerate(texts):
            vectors[index] = np.rint(self.embed_text(text) * VECTOR_SCALE).clip(-127, 127)
        return vectors

    def compare_passages(
        self, query: str, word_weights: Mapping[str, float], texts: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compares a query with a few texts, as whole vectors and token by token.

        Args:
            query: The query.
            word_weights: The importance of each of its words.
            texts: The passages.

        Returns:
            Two arrays `[len(texts)]`: the cosine similarity, and the weighted mean over the query's
            tokens of the cosine similarity to the nearest token of the text.
        """
        words = self._tokenizer.encode(
            list(word_weights), is_pretokenized=True, add_special_tokens=False
        )
        query_tokens = self._get_token_vectors(words.ids)
        weights = np.array(list(word_weights.values()), np.float32)[np.array(words.word_ids, int)]
        weights *= np.linalg.norm(query_tokens, axis=1)  # Frequent tokens have short vectors.
        weights /= max(weights.sum(), _EPSILON)

        text_ids = list(map(self._tokenize, texts))
        distinct_ids = np.unique(np.concatenate([np.zeros(0, np.intp), *text_ids]))
        text_tokens = self._get_token_vectors(distinct_ids)
        # einsum stays on one thread, where BLAS would wake all cores for this small product.
        similarities = np.einsum("tw,qw->tq", _normalize(text_tokens), _normalize(query_tokens))
        query_vector = self.embed_text(query)
        cosines, token_scores = np.zeros((2, len(texts)))
        for index, ids in enumerate(text_ids):
            rows = distinct_ids.searchsorted(ids)
            cosines[index] = _normalize(text_tokens[rows].sum(axis=0)) @ query_vector
            token_scores[index] = similarities[rows].max(axis=0, initial=0) @ weights
        return cosines, token_scores

    def _get_token_vectors(self, token_ids: Sequence[int] | np.ndarray) -> np.ndarray:
        ids = np.array(token_ids, np.intp)
        return self._table[ids] * self._scales[ids, None]

    def _tokenize(self, text: str) -> np.ndarray:
        """No token spans whitespace, so words are tokenized once each, which is much faster."""
        words = text.split()
        tokenize_word: Callable[[str], tuple[int, ...]]
        if max(map(len, words), default=0) > _MAX_CACHED_WORD_LENGTH:
            tokenize_word = self._tokenize_word
        else:
            tokenize_word = self._tokenize_cached_word
        return np.fromiter(itertools.chain.from_iterable(map(tokenize_word, words)), np.intp)

    def _tokenize_word(self, word: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(word, add_special_tokens=False).ids)


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), _EPSILON)


@functools.cache
def load_embedder() -> Embedder:
    """Returns the bundled embedder."""
    return Embedder(EMBEDDER_DIRECTORY)
