import pytest

from deepcover_lab.proofs.boxes import LegalInputs
from deepcover_lab.proofs.prover import Prover


@pytest.fixture(scope="session")
def prover_of():
    def make(subject, radius=0.1, **options):
        legal = LegalInputs(subject.domain, subject.runner.scaling, subject.samples.flat, radius)
        stats = subject.profile.statistics(subject.layers, subject.profile.ranges)
        return Prover(subject.network, legal, stats, **options)

    return make
