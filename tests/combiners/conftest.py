import numpy as np
import pytest
from support import from_tags, panel_of


@pytest.fixture(scope="session")
def simulated():
    """Taggers with known skills: for each, the chance of being right on an X and on a Y."""

    def simulate(skills, sentences=600, seed=0):
        rng = np.random.default_rng(seed)
        kinds = rng.choice(["X", "Y"], sentences)

        def guess(kind, skill):
            if rng.random() < skill["XY".index(kind)]:
                return f"O B-{kind} I-{kind} O O"
            return rng.choice([f"O B-{kind} O O O", f"O O O O B-{kind}", "O O O O O"])

        gold = from_tags(*(f"O B-{kind} I-{kind} O O" for kind in kinds))
        members = [from_tags(*(guess(kind, skill) for kind in kinds)) for skill in skills]
        return panel_of(*members, gold=gold)

    return simulate
