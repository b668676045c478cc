from exporter.agent.pool import Pool
from exporter.analysis.model.curve import Target
from exporter.analysis.samples.evidence import observe
from tests.support.cfs_simulator import Requests, simulate
from tests.support.services import agents_curves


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
        advice.append(pool.forecast and pool.forecast.curve.recommend(Target()).limit_cores)
    return advice


def test_advice_stands_under_a_steady_load_and_follows_one_that_doubles():
    pool = Pool()
    steady = advice_by_turn(pool, 12, 180)[12:]
    assert len(set(steady)) <= 2
    followed, expected = advice_by_turn(pool, 24, 40, start=180)[-1], advice_by_turn(Pool(), 24, 40)[-1]
    assert followed > 0.92 * expected > steady[-1]


def test_samples_that_missed_the_stalls_of_a_rare_job_give_no_advice_yet():
    samples = simulate([Requests(1, 8, 40)], 4, 0.5, 45).samples
    counters = observe(
        simulate([Requests(1, 8, 40), Requests(1, 900, 0.1, on_a_timer=True)], 4, 0.5, 60).samples
    )
    fair, calm = (
        [curve.recommend(Target()).state for curve in agents_curves(samples, each)]
        for each in (None, counters)
    )
    assert (fair[3], calm[3], calm[-1]) == ("estimate", "insufficient", "estimate")
