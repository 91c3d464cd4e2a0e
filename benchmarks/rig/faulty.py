"""`streamclust` for a fork server: loaded once, and able to signal itself at a chosen step.

The fault "SIGKILL before commit 3" strikes just before its third call of a writer's `commit`.
The step may also be `restore`, which is of a partition's pipeline.
"""

import itertools
import os
import signal
import sys

import streamclust.service.worker  # noqa: F401
from streamclust.cli import main
from streamclust.online import compile_kernels
from streamclust.pipeline import Pipeline
from streamclust.service.store import StateStore

compile_kernels()

STEPS = ("begin", "send", "flush", "send_offset", "commit")


def arm(fault):
    name, moment, step, count = fault.split()
    calls, fence = itertools.count(1), StateStore.fence

    def strike():
        print(fault, file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.Signals[name])

    def armed(call):
        def call_and_strike(*arguments, **keywords):
            is_due = next(calls) == int(count)
            if is_due and moment == "before":
                strike()
            outcome = call(*arguments, **keywords)
            if is_due and moment == "after":
                strike()
            return outcome

        return call_and_strike

    def fence_and_arm(store, partition):
        writer = fence(store, partition)
        setattr(writer, step, armed(getattr(writer, step)))
        return writer

    if step == "restore":
        Pipeline.restore = armed(Pipeline.restore)
    else:
        StateStore.fence = fence_and_arm


def run(arguments, environment, log, fault):
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    os.environ.update(environment)
    sys.argv[1:] = arguments
    if fault:
        arm(fault)
    main()
