import asyncio

from foldline.gateway.side.jobs import MOST_JOBS, Jobs


async def test_jobs_over_the_limit_are_refused_until_others_end():
    jobs, release = Jobs(), asyncio.Event()
    running = [jobs.start(str(n), release.wait) for n in range(MOST_JOBS)]
    assert all(running)
    assert jobs.start("one more", release.wait) is None
    assert jobs.start("0", release.wait) is running[0]
    release.set()
    await jobs.settled()
    assert await jobs.start("one more", release.wait) is True
