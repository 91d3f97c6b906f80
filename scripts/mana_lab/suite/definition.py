# SPDX-License-Identifier: GPL-2.0-or-later
"""What the runner has to know of a test, and how one enters the catalogue."""

import dataclasses
import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..guest.guest import Guest
from ..guest.health import Finding
from .needs import Need
from .rigs import USERS, Rig

Body = Callable[[Guest], None]


class Tier(enum.IntEnum):
    """Each has the tests of those before it too."""

    SMOKE = enum.auto()
    STANDARD = enum.auto()
    FULL = enum.auto()

    def __str__(self) -> str:
        return self.name.lower()


class Turn(enum.IntEnum):
    """When a test runs, among those of its rig."""

    USUAL = enum.auto()
    LATE = enum.auto()  # it looks at what the others have left
    LEAK_SCAN = enum.auto()
    LAST = enum.auto()  # it ends the machine


def _never(_findings: Sequence[Finding]) -> bool:
    return False


@dataclass(frozen=True)
class Definition:
    name: str
    body: Body
    rig: Rig = USERS
    tier: Tier = Tier.STANDARD
    needs: Sequence[Need] = ()
    look: str = ""  # where in the driver, if it fails with no stack
    turn: Turn = Turn.USUAL
    injects: bool = False  # faults of its own
    allowed: Sequence[str] = ()  # patterns for lines of the kernel's log
    is_cut_short: bool = True  # once it has failed, if it goes on waiting
    excuses_faults: bool = True  # or the driver's answers to them are findings too
    uses_rdma_core: bool = True  # if it needs verbs; or else it calls the kernel itself
    is_users: bool = False  # it may load other modules than the lab's
    # Whether the next test needs a new boot, though the machine is not lost
    spoils: Callable[[Sequence[Finding]], bool] = _never

    @property
    def summary(self) -> str:
        return (self.body.__doc__ or "").partition("\n")[0]


class Family(list[Definition]):
    """The tests of one module, in the order in which they run."""

    def __init__(self, rig: Rig = USERS, tier: Tier | None = None, *needs: Need) -> None:
        super().__init__()
        self._rig, self._tier, self._needs = rig, tier or Tier.STANDARD, needs

    def test(
        self,
        name: str,
        *needs: Need,
        rig: Rig | None = None,
        tier: Tier | None = None,
        look: str = "",
        turn: Turn = Turn.USUAL,
        injects: bool = False,
        uses_rdma_core: bool = True,
    ) -> Callable[[Body], Body]:
        def enter(body: Body) -> Body:
            where, when = rig or self._rig, tier or self._tier
            own = Definition(name, body, where, when, (*self._needs, *needs), look, turn, injects)
            self.append(dataclasses.replace(own, uses_rdma_core=uses_rdma_core))
            return body

        return enter
