# SPDX-License-Identifier: GPL-2.0-or-later
"""What a review runs, told by its name, since that is what a user gives to repeat it."""

from ..sweep.cases import Case
from ..sweep.operations import OPERATIONS
from ..sweep.scenes import DISORDERLY, RECORDED

BEHAVIOUR = "behaviour"
LOADS = (BEHAVIOUR, *(name + RECORDED for name in OPERATIONS))  # which run with no failure
OF_CASES = "cases."  # before the name of a scan for leaks that follows cases


def is_case(name: str) -> bool:
    return name.count(":") >= 2


def is_plain_failure(name: str) -> bool:
    return is_case(name) and not Case.parse(name).how


def is_test(name: str) -> bool:
    return ":" not in name and name != BEHAVIOUR


def is_scan(name: str) -> bool:
    return name.removeprefix(OF_CASES).startswith("leaks.")


def is_of_cases(name: str) -> bool:
    return is_case(name) or name.startswith(OF_CASES)


def is_orderly(name: str) -> bool:
    """Of a case, or of the scan that follows some"""
    return Case.parse(name).is_orderly if is_case(name) else not name.endswith(DISORDERLY)


def recording_of(name: str) -> str:
    """Of an operation, or of a case's operation"""
    return name.partition(":")[0] + RECORDED
