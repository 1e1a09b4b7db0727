"""Random programs, run once with the framework's own copy and once with ours.

They mix the framework's work with copies, drops, resizes, changes of stream and captures, and are
right by the framework's rules. `RESTRIDE_CASES` sets how many run.
"""

import os
import random
import time

import numpy as np
import pytest
import restride
from worlds import WORLDS

STEPS = ["new", "add", "drop", "resize", "switch", "stall", "capture", "read", "contiguous"]
STEPS += ["copy", "copy", "view", "few", "rows", "batch"]


class Run:
    def __init__(self, world, seed, ours):
        self.world, self.ours, self.rng = world, ours, random.Random(seed)
        self.side = self.rng.choice([8, 16, 64])
        # Each slot has the framework's array, and may have another face for our copies.
        self.slots, self.seen, self.first = [], [], 0
        # The bytes that may be held past their drop, since no allocator keeps them for us.
        self.held = 0

    def new(self):
        self.first += 5000
        array = self.world.new(self.side, self.first)
        kind = self.rng.choice(["plain", "plain", "own", "pinned"])
        if kind == "own" and self.ours:
            own = restride.from_dlpack(array).copy()
            self.hold(array)
            return self.slots.append((self.world.take(own), own))
        if kind == "pinned" and self.world.gpu and hasattr(array, "pin_memory"):
            pinned = self.world.lib.empty(array.shape, pin_memory=True)
            array = pinned.copy_(array, non_blocking=True)
        self.slots.append((self.world.counted(array),) * 2)

    def hold(self, *arrays, always=False):
        if self.world.gpu and (always or self.world.lib.__name__ == "cupy"):
            self.held += sum(max(512, array.nbytes) for array in arrays)

    def copy(self, way, dst, src):
        (to, our_to), (of, our_of) = dst, src
        if not self.ours:
            if way in ("copy", "view"):
                return self.world.copy(to, of.T)
            return self.world.copy_many([to[:4], to[4:]], [of.T[:4], of.T[4:]])
        self.hold(to, of, always=way == "rows")
        if way == "copy":
            return restride.copyto(our_to, our_of.T)
        if way == "view":
            flipped = restride.from_dlpack(our_to)[::-1]
            return flipped.__setitem__(..., restride.from_dlpack(our_of).T[::-1])
        cuts = range(0, self.side, self.side // (8 if way == "rows" else 2))
        dsts, srcs = ([side[at : at + cuts.step] for at in cuts] for side in (our_to, our_of.T))
        restride.Batch(dsts, srcs).run() if way == "batch" else restride.copyto_many(dsts, srcs)

    def step(self):
        world, step = self.world, self.rng.choice(STEPS)
        if step == "new" or len(self.slots) < 2:
            return self.new()
        self.rng.shuffle(self.slots)
        # The host's own work on pinned memory would have to wait for the stream first.
        on_host = [world.gpu and str(slot[0].device) == "cpu" for slot in self.slots[:2]]
        dst, src = self.slots[:2]
        if all(on_host) or (on_host[0] and step in ("add", "resize", "contiguous", "read")):
            return self.seen.append(world.values(dst[0]))
        if step == "add":
            dst[0].__iadd__(1)
        elif step == "drop":
            self.slots.pop(0)
        elif step == "resize":
            world.resize(dst[0])
            dst[0][...] = 7
        elif step == "switch":
            world.switch(self.rng.randrange(3))
        elif step == "stall":
            world.stall()
        elif step == "read":
            self.seen.append(world.values(dst[0]))
        elif step == "contiguous":
            self.hold(dst[0], dst[0])
            dense = (restride.contiguous if self.ours else world.contiguous)(dst[0].T)
            self.slots.append((world.counted(dense),) * 2)
        elif any(on_host) and not self.ours:
            # The framework would permute pinned memory on the host, at once.
            world.values(src[0])
            world.copy(dst[0], src[0].T)
            world.values(dst[0])
        elif step == "capture" and not any(on_host):
            way = ["copy", "view", "few", "rows", "batch"][len(self.slots) % 5]
            replay = world.capture(lambda: self.copy(way, dst, src))
            src[0].__iadd__(1)
            replay()
        else:
            self.copy("copy" if step == "capture" else step, dst, src)

    def run(self):
        """Returns the values that were read and the peak of memory."""
        base, peak = self.world.used(), 0
        with self.world.start():
            for _ in range(30):
                self.step()
                peak = max(peak, self.world.used() - base)
            self.seen += [self.world.values(slot[0]) for slot in self.slots]
        self.slots.clear()
        return self.seen, peak


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
@pytest.mark.parametrize("name", WORLDS)
def test_programs_give_the_same_values_in_no_more_memory(name):
    world = WORLDS[name]()
    # The first captures allocate for good.
    for seed in range(-10, 0):
        Run(world, seed, False).run()
    base = world.used()
    for seed in range(int(os.environ.get("RESTRIDE_CASES", "300"))):
        expected, their_peak = Run(world, seed, False).run()
        ours = Run(world, seed, True)
        found, peak = ours.run()
        assert len(found) == len(expected), seed
        assert all(map(np.array_equal, found, expected)), seed
        assert peak <= their_peak + ours.held, seed
        # All that was held comes back, which also gives the next program a clean start.
        pauses = (time.sleep(0.0005) for _ in range(10_000))
        assert world.used() <= base or any(world.used() <= base for _ in pauses), seed
