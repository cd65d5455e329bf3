"""Calls aclnn kernels as a C adapter does, with whatever types a test chooses."""

import ctypes
from ctypes import byref, c_char_p, c_int64, c_uint64, c_void_p

opapi = ctypes.CDLL("libopapi.so")
opapi.aclGetRecentErrMsg.restype = c_char_p


def create(kind, *args):
    function = opapi[f"aclCreate{kind}"]
    function.restype = c_void_p
    return c_void_p(function(*args))


def array(kind, element, items):
    return create(kind, (element * len(items))(*items), c_uint64(len(items)))


def tensor(address, size):
    shape, strides, one = (c_int64 * 1)(size), (c_int64 * 1)(1), c_uint64(1)
    return create("Tensor", shape, one, 0, strides, c_int64(0), 2, shape, one, c_void_p(address))


def call(name, *args, heed_status=True):
    size, executor = c_uint64(), c_void_p()
    if opapi[f"{name}GetWorkspaceSize"](*args, byref(size), byref(executor), None, None) and heed_status:
        raise RuntimeError(opapi.aclGetRecentErrMsg().decode())
    if opapi[name](None, size, executor, None):
        raise RuntimeError(opapi.aclGetRecentErrMsg().decode())
