from exporter.agent.pool import Pool
from exporter.analysis.model.curve import Target
from exporter.analysis.samples.evidence import observe
from tests.support.cfs_simulator import Requests, simulate


def advice_by_turn(pool, per_second, seconds, start=0):
    samples = simulate([Requests(1, 20, per_second)], 4, 0.7, seconds).samples
    usage, advice = observe(samples).usage_cores, []
    for at in range(0, seconds * 100, 500):
        turn = samples[at : at + 501]
        pool.add(
            turn,
            now=start + at / 100,
            usage_cores=usage,
            stall_ratio=0,
            shared=False,
            target=Target(),
            ledger=None,
        )
        advice.append(pool.forecast.curve.recommend(Target()).limit_cores)
    return advice


def test_advice_stands_under_a_steady_load_and_follows_one_that_doubles():
    pool = Pool()
    steady = advice_by_turn(pool, 12, 180)[12:]
    assert len(set(steady)) <= 2
    followed, expected = advice_by_turn(pool, 24, 40, start=180)[-1], advice_by_turn(Pool(), 24, 40)[-1]
    assert followed > 0.92 * expected > steady[-1]
