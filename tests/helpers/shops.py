"""A small shop with topics, a model of it, and the lists that `recommend` wrote."""

import csv
import functools
import random

import glove_ooc
from tests.helpers.common import DIM, write_lines
from tests.helpers.recommend_twin import Twin


def shop_lines(seed, lines=400, items=240, longest=14):
    chance = random.Random(seed)

    def item(topic):
        topic = topic if chance.random() < 0.8 else chance.randrange(6)
        return f"i{int(items / 6 * chance.random() ** 2) * 6 + topic}"

    topics = [chance.randrange(6) for _ in range(lines)]
    return [" ".join(item(topic) for _ in range(chance.randint(1, longest))) for topic in topics]


class Shop:
    def __init__(self, folder, preset, **options):
        self.preset, self.lines = preset, [*shop_lines(1), "lonely"]
        self.corpus, self.vectors = write_lines(folder / "shop.txt", self.lines), folder / "shop.gvt"
        self.work = glove_ooc.fit(self.corpus, self.vectors, preset=preset, dim=DIM, epochs=3, **options)
        self.counts = self.work / "counts.h5"

    @functools.cache  # noqa: B019
    def twin(self, with_counts=True, vectors=None):
        vectors, frequencies = (
            glove_ooc.Vectors(vectors or self.vectors),
            dict(glove_ooc.Counts(self.counts).words()),
        )
        names = list(vectors)
        counts = self.counts if with_counts else None
        return Twin(names, vectors[names], [frequencies[name] for name in names], self.preset, counts)


def read_lists(path):
    """Each group's items and scores, from TSV."""
    lists = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            lists.setdefault(row["group"], []).append((row["item"], float(row["score"])))
    return lists
