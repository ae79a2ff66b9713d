"""Asks Windows for a file's change time, which NTFS and ReFS keep and Python does not report."""

import ctypes
import os
import sys
from ctypes.wintypes import DWORD, HANDLE, LARGE_INTEGER, LPCWSTR, LPVOID, LPWSTR
from typing import NamedTuple

assert sys.platform == "win32"

_FILE_READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _FOLDERS_TOO = 0x80, 7, 3, 0x02000000
_INVALID_HANDLE = HANDLE(-1).value
_FILE_BASIC_INFO, _CHANGE_TIME = 0, 3  # the structure holds four times, and then the attributes
_UNIX_EPOCH = 116_444_736 * 10**9  # Windows counts steps of 100 ns from the year 1601

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateFileW.argtypes = [LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE]
_kernel.CreateFileW.restype = HANDLE
_kernel.GetFileInformationByHandleEx.argtypes = [HANDLE, ctypes.c_int, LPVOID, DWORD]
_kernel.GetVolumeInformationByHandleW.argtypes = [HANDLE, LPWSTR, DWORD, *[LPVOID] * 4, DWORD]
_kernel.CloseHandle.argtypes = [HANDLE]

_file_systems: dict[int, str] = {}  # by device


class Status(NamedTuple):
    st_mode: int
    st_size: int
    st_ino: int
    st_mtime_ns: int
    st_ctime_ns: int  # 0 if there is no change time


def status(path: str) -> Status:
    info = os.stat(path)
    changed = _change_time(path, info.st_dev)
    return Status(info.st_mode, info.st_size, info.st_ino, info.st_mtime_ns, changed)


def _change_time(path: str, device: int) -> int:
    handle = _kernel.CreateFileW(
        path, _FILE_READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, _FOLDERS_TOO, None
    )
    if handle == _INVALID_HANDLE:
        return 0
    try:
        if device not in _file_systems:
            _file_systems[device] = _file_system(handle)
        times = (LARGE_INTEGER * 5)()
        if _file_systems[device] in ("NTFS", "ReFS"):  # others may report another time in its place
            _kernel.GetFileInformationByHandleEx(
                handle, _FILE_BASIC_INFO, times, ctypes.sizeof(times)
            )
        return times[_CHANGE_TIME] and (times[_CHANGE_TIME] - _UNIX_EPOCH) * 100
    finally:
        _kernel.CloseHandle(handle)


def _file_system(handle: int) -> str:
    name = ctypes.create_unicode_buffer(64)
    _kernel.GetVolumeInformationByHandleW(handle, None, 0, None, None, None, name, len(name))
    return name.value
