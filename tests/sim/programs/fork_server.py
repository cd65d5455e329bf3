"""Runs each requested test function in a child of its own, and answers with the exit status and the output."""

import faulthandler
import os
import pickle
import runpy
import sys
import tempfile
import traceback

import pytest  # noqa: F401
import torch._dynamo  # noqa: F401
import torch_npu  # noqa: F401

from opspec.sim import session

while sys.stdin.buffer.peek():
    path, name, args, env, variables = pickle.load(sys.stdin.buffer)
    with tempfile.TemporaryFile("w+") as output:
        if (child := os.fork()) == 0:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            faulthandler.enable()
            faulthandler.dump_traceback_later(60, exit=True)
            try:
                os.environ.update(variables)
                session.configure(env)
                runpy.run_path(path)[name](**args)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        pickle.dump((status, output.read()), sys.stdout.buffer)
        sys.stdout.flush()
