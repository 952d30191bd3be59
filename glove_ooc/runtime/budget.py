"""The memory budget: what is set aside from `--memory`, and the shares into which stages divide the rest.

    --memory = RESERVE + room

The room is for arrays, and a stage has all of it while it runs. Where two parts of a stage work side by
side, one takes a share that is named here, and the other has what is left.
"""

from enum import Enum, unique
from fractions import Fraction

from glove_ooc.units import MIB

RESERVE = 256 * MIB  # the interpreter, the libraries, the compiler, stacks and small buffers
SMALLEST_ROOM = 64 * MIB
THREAD_ROOM = 2 * MIB  # a command has at most one thread for this much room, so that stacks stay a trifle


@unique
class Share(Enum):
    """A part of a stage's room: its size, and what it holds."""

    # Reading a corpus
    READ_AHEAD = "1/2", "text that is decompressed ahead of its turn"
    DECODERS = "1/16", "blocks that threads decode, on their way to a piece"
    LARGE_CELLS = "1/8", "a page or a cell of a table that is larger than the first look showed"
    PIECE = "1/64", "the text of one piece"
    EVENT_ROWS = "1/8", "rows of an event log on their way to a sorted run"
    EVENT_RUN = "1/4", "the events of one sorted run, which take three times as much to sort"
    EVENT_MERGE = "1/2", "blocks of the sorted runs of events, beside the pieces that they become"
    KEPT_WORDS = "1/2", "the words kept so far, beside the merge of the pieces' dictionaries"
    WORD_INDEX = "1/3", "a vocabulary with its hash table; a larger one stays on disk"
    WORD_PART = "1/128", "one part of a long list of words, on its way into a sort"
    PHRASES = "1/2", "the phrases with their index, beside the pieces or the bigrams"
    BIGRAMS = "1/8", "bigrams that are being scored, beside their merge"
    LOADED_PIECES = "1/3", "pieces at one step of finding or joining phrases"

    # Counting and merging
    ROW_WORK = "1/3", "the threads that count a chunk, beside its tokens and their index"
    TRANSLATED_PIECES = "1/2", "pieces on their way into a chunk"
    BAND = "1/8", "the pairs of one band of rows"
    WIDE_ROW = "1/3", "the sums of a frequent word's row, or of as many of its columns as fit"
    UNWRITTEN_PAIRS = "1/24", "pairs that wait for the thread that writes the counts file"

    # Sorting
    RUN = "1/2", "the records of a sorted run, until it is written"
    NEW_BATCHES = "1/4", "batches that are being sorted, on their way into a run"
    CHAINED_SORT = "1/2", "a sort whose records go on to further work, which has the rest"
    KEY_RANGE = "1/24", "the records that one thread of a merge starts from"
    KEY_STRETCH = "1/2", "the records that all threads of a merge read at once, if they take runs in groups"

    # Training
    PAIRS = "1/16", "the pairs on their way to the kernels, beside the resident partitions"
    LEAST_HEAD = "1/8", "the frequent words that never leave memory, if the state is far from fitting"
    MOST_HEAD = "1/2", "the frequent words that never leave memory, if the state nearly fits"
    INITIAL_VECTORS = "1/2", "reading the vector file of --init-from"

    # Vectors
    VECTOR_BATCHES = "1/4", "batches of vectors on their way, and again the work on them"
    SEEN_WORDS = "1/2", "hashes of a vector file's words, which find duplicates"
    SURVEY = "1/8", "the look through a larger file for duplicates: its batches, and again their hashes"
    STORE = "1/2", "a vector store that is mapped or kept in memory"
    INDEX_KEYS = "1/3", "the keys of a new vector store's index while they are sorted"
    STRETCH = "1/2", "a model's vectors that are read ahead, beside the batches that are cut from them"
    KEPT_VECTORS = "1/8", "all of a model's vectors, while several passes go over them"
    QUANTISED = "1/2", "a byte for each number of a vector store, in the room that it leaves"
    SHARDS = "1/2", "faiss indexes that stay in memory, beside the search in them"
    DOCUMENT_TOKENS = "1/8", "the tokens of documents, on their way to being embedded"
    NGRAM_SUMS = "1/2", "a range of the fewer rows that n-grams get in an export"
    NGRAM_LINKS = "1/3", "the links from old rows to those, while they are sorted in the room that is left"
    VECTOR_TEXT = "1/64", "one block of a vector file's lines"

    # Comparing
    COMPARED_PIECES = "1/4", "pieces at one step of being cut, looked up and stored"
    SUMMING = "1/3", "the threads that add pieces or test words, beside the sums of a band of words"

    # Borrowing
    HELD_MATRICES = "1/4", "the vectors at each step, if they stay in memory"
    EARLY_INDEX = "1/3", "the index of n-grams, while it is made beside the first vectors in memory"
    DEALT_PAIRS = "1/6", "pairs on their way to the threads that add them, beside a strip and its product"
    INDEX_ENTRIES = "1/2", "the words of a range of n-grams, beside those being hashed"

    @property
    def fraction(self) -> Fraction:
        return Fraction(self.value[0])

    def of(self, room: int) -> int:
        """The bytes of this share."""
        return int(room * self.fraction)

    def room_for(self, size: int) -> int:
        """The least room in which this share has `size` bytes."""
        return -(-size // self.fraction)
