"""Programs of many shapes, whose true profiles are plain. The arguments name those to run."""

import asyncio
import multiprocessing
import os
import random
import sys
import threading
import time
import zlib

TEXT = b" ".join(b"%d" % (i * 7919 % 1000) for i in range(900))


def turns(seconds=0.1):
    """Yields until the thread has used so much CPU time."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        yield


def work(n=20000):
    x = 1
    for i in range(n): x = (x * 7 + i) % 1009  # noqa: E701 (the hot line)
    return x


def burn(seconds=0.1):
    for _ in turns(seconds):
        work()  # the call of work


def closure():
    def inner():
        burn()

    inner()


class Shape:
    def __init__(self):
        burn(0.001)


def constructor():
    for _ in turns():
        Shape()


def key(item):
    return work() + item


def callback():
    for _ in turns():
        sorted(range(5), key=key)


def produce():
    for _ in turns():
        yield work()


def relay():
    yield from produce()


def generator():
    sum(relay())


async def fetch():
    await asyncio.sleep(0)
    burn(0.05)


async def serve():
    await fetch()


async def gather():
    await asyncio.gather(serve(), serve())


def coroutine():
    asyncio.run(gather())


def descend(depth):
    return descend(depth - 1) if depth else burn()


def bounce(depth):
    return sum(map(bounce, [depth - 1])) if depth else burn() or 0


def recursion():
    descend(600)


def recursion_through_c():
    bounce(150)


def too_deep():
    sys.setrecursionlimit(5000)
    descend(2000)


def café():
    计算()


def 计算():
    𠮷()


def 𠮷():
    burn()


def unicode():
    café()


def left():
    burn()


def right():
    burn()


def threads():
    both = [threading.Thread(target=target) for target in (left, right)]
    for thread in both:
        thread.start()
    for thread in both:
        thread.join()


def squeeze():
    return zlib.compress(TEXT)


def count():
    return work(1000)


def alternation():
    for _ in turns(0.3):
        squeeze()
        count()


class Box:
    @property
    def value(self):
        burn()

    @value.setter
    def value(self, _):
        burn()


def namesakes():
    Box().value = Box().value
    for function in (
        lambda: burn(),
        lambda: burn(),
    ):
        function()


def template():
    for _ in range(3000):
        pass


def run_new_function(number):
    """No constant may hold the function's name, which is to be freed along with its code."""
    name = "made_" + str(number)
    names = {"co_qualname": name} if sys.version_info >= (3, 11) else {}
    exec(template.__code__.replace(co_name=name, **names))


def even():
    run_new_function(0)


def odd():
    run_new_function(1)


def churn():
    choose = random.Random(1).choice
    for _ in turns(0.3):
        choose([even, odd])()


def task(_):
    burn()


def pool(method):
    with multiprocessing.get_context(method).Pool(2) as workers:
        workers.map(task, range(2))


def forked_pool():
    pool("fork")


def spawned_pool():
    pool("spawn")


def replaced():
    left()
    os.execv(sys.executable, [sys.executable, __file__, "right"])


def subinterpreter():
    from concurrent import interpreters

    other = interpreters.create()
    other.exec("def guest():\n    for i in range(5000000): pass\nguest()")
    other.close()


def forever():
    print(os.getpid(), flush=True)
    while True:
        burn()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
