# SPDX-License-Identifier: GPL-2.0-or-later
"""Which of the modules at hand a guest gets."""

import dataclasses
import functools
import graphlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...base import cache, host, process
from ...base.errors import LabError, UsageError
from . import bindings, formats

# Guests get these and what they depend on; a kernel may lack some, or have them built in.
WANTED = """
    ib_uverbs rdma_ucm rdma_rxe crc32_generic udmabuf ipv6 8021q
    virtio_pci virtio_console virtio_net virtio_blk af_packet unix
""".split()
DRIVERS = ("mana", "mana_ib")  # by the names that they have upstream
DRIVER_LIST = "etc/mana-modules"  # in a guest

_DRIVERS_SYMBOL = re.compile(rb"\0__k(str|sym)tab_mana_")
_OVERRIDING = ("updates", "extra", "weak-updates")  # in the order of distributions' depmod.conf
_OWN = len(_OVERRIDING)
_MODULE_FILE = re.compile(r"[^.].*\.ko(\.(gz|xz|zst))?")


def module_name(path: str | Path) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


@dataclass(frozen=True)
class Module:
    origin: Path
    data: bytes = field(repr=False)

    @property
    def build_id(self) -> str:
        return next(iter(formats.build_ids(self.data)), "")

    def info(self, key: str) -> str:
        return " ".join(formats.module_info(self.data, key))

    def names_in(self, key: str) -> list[str]:
        return re.findall(r"\w+", self.info(key).replace("-", "_"))

    @property
    def release(self) -> str:
        return self.info("vermagic").partition(" ")[0]


@dataclass(frozen=True)
class Supply:
    """The modules from which those of one kernel are chosen."""

    release: str
    files: Mapping[str, Sequence[Path]]  # by name; those of one name have an equal claim
    built_in: str | None = None  # the text of modules.builtin
    more: tuple[str, ...] = ()  # wanted beyond the usual
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by name
    ranks: Mapping[str, float] = field(default_factory=dict)  # the lowest overrides
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, release: str, files: Iterable[Path], builtin: Path | None = None) -> "Supply":
        named: dict[str, list[Path]] = {}
        for file in sorted(files):
            named.setdefault(module_name(file), []).append(file)
        aliases = dict(zip(named, bindings.aliases([x[0] for x in named.values()]), strict=True))
        built_in = os.fsdecode(builtin.read_bytes()) if builtin and builtin.is_file() else None
        return cls(release, named, built_in, aliases=aliases)

    def is_built_in(self, name: str) -> bool:
        return name in map(module_name, (self.built_in or "").split())

    @property
    def has_driver_built_in(self) -> bool:
        return any(map(self.is_built_in, DRIVERS))

    def knows_pci_id(self, start: str) -> bool | None:
        """Of a modalias. It cannot be said of a driver that is built in."""
        aliases = [alias for name in self.roles["mana"] for alias in self.aliases[name]]
        return any(alias.startswith(start) for alias in aliases) if self.roles["mana"] else None

    def offers(self, name: str) -> bool:
        return name in self.files or self.is_built_in(name)

    def overlaid(self, other: "Supply") -> "Supply":
        above = min(self.ranks.values(), default=0) - 1 - _OWN
        return dataclasses.replace(
            self,
            files={**self.files, **other.files},
            aliases={**self.aliases, **other.aliases},
            ranks={
                **self.ranks,
                **{name: above + other.ranks.get(name, 0) for name in other.files},
            },
        )

    def _binding(self, is_ours: Callable[[str], object], usual: str = "") -> list[str]:
        """The modules with such an alias that no other overrides, or else the usual one."""
        names = [name for name, aliases in self.aliases.items() if any(map(is_ours, aliases))]
        names += [usual] if usual in self.files and usual not in names else []
        best = min((self.ranks.get(name, _OWN) for name in names), default=0)
        names = [name for name in names if self.ranks.get(name, _OWN) == best]
        names = [name for name in names if any(map(is_ours, self.aliases[name]))] or names
        for one, other in itertools.combinations(names, 2):
            if {*filter(is_ours, self.aliases[one])} & {*self.aliases[other]}:
                raise UsageError(
                    f"both {self.files[one][0]} and {self.files[other][0]} would bind the adapter; "
                    "remove one, or name a directory that has only the other"
                )
        return names

    @functools.cached_property
    def roles(self) -> dict[str, list[str]]:
        """For each of DRIVERS, the modules that do its job. There are none if it is built in."""
        pci = self._binding(bindings.PCI.match, "mana")
        makers = {"mana", *pci, *(x for name in pci for x in self.read(name).names_in("depends"))}

        def function(alias: str) -> str:
            found = bindings.AUXILIARY.fullmatch(alias)
            return found[2] if found and found[1] in makers else ""

        rdma = self._binding(lambda alias: function(alias) == "rdma", "mana_ib")
        # One that also has an alias for RDMA is mana_ib's, whether or not it was overridden.
        ethernet = [
            name
            for name in self._binding(lambda alias: function(alias) not in ("", "rdma"))
            if name not in pci and "rdma" not in map(function, self.aliases[name])
        ]
        return {"mana": pci + ethernet, "mana_ib": rdma}

    @functools.cached_property
    def drivers(self) -> list[str]:
        """Those, and the modules that they have been split into, in an order for unloading."""
        bound = {name for names in self.roles.values() for name in names}
        needs = {
            name: module.names_in("depends")
            for name, module in self.chosen.items()
            if name in bound or _DRIVERS_SYMBOL.search(module.data)
        }
        needs |= {name: [*needs[name], *self.roles["mana"]] for name in self.roles["mana_ib"]}
        order = graphlib.TopologicalSorter(needs).static_order()
        return [name for name in order if name in needs][::-1]

    def read(self, name: str) -> Module:
        found = [
            Module(file, formats.decompress(file.read_bytes(), file)) for file in self.files[name]
        ]
        first, *others = [each for each in found if each.release == self.release] or found
        # A distribution's stable ABI lets a module serve other releases than its own.
        if first.release != self.release and "modversions" not in first.names_in("vermagic"):
            raise UsageError(
                f"{first.origin} was built for Linux {first.release or '(unknown)'}, but the image "
                f"is {self.release}; build both again, or name the right --modules"
            )
        if rival := next((each for each in others if each.data != first.data), None):
            raise UsageError(
                f"both {first.origin} and {rival.origin} could be the module {name}, and they "
                "differ; remove one, or name a directory that has only the other"
            )
        return first

    @functools.cached_property
    def chosen(self) -> dict[str, Module]:
        """The wanted modules, and all that they need."""
        for usual, names in self.roles.items():
            if names and self.is_built_in(usual):
                raise UsageError(
                    f"{self.files[names[0]][0]} cannot be loaded, since Linux {self.release} has "
                    f"{usual} built in; give a kernel that has it as a module"
                )
        chosen: dict[str, Module] = {}
        # A kernel's mana_ib names its mana, but needs only whichever module has those symbols.
        replaced = {usual for usual, names in self.roles.items() if names and usual not in names}
        pending = [*WANTED, *self.more, *(name for each in self.roles.values() for name in each)]
        while pending:
            name = pending.pop()
            if (
                name in chosen
                or name in replaced
                or name not in self.files
                or self.is_built_in(name)
            ):
                continue
            module = chosen[name] = self.read(name)
            for needed in module.names_in("depends"):
                if needed not in self.files and not self.is_built_in(needed):
                    raise LabError(f"{name} needs the module {needed}; add the package that has it")
            pending += module.names_in("depends") + module.names_in("softdep")
        return dict(sorted(chosen.items()))


def _rank(parts: Sequence[str], release: str) -> int:
    """Only a directory below the release's own says that a module overrides another."""
    below = parts[parts.index(release) :] if release in parts else parts
    return next((rank for rank, name in enumerate(_OVERRIDING) if name in below), _OWN)


def _followed(file: Path) -> Path | None:
    """In a copy of an installation, an absolute link means a file of that copy."""
    places = [file]
    if file.is_symlink() and file.readlink().is_absolute():
        places = [top / file.readlink().relative_to("/") for top in file.absolute().parents]
    found = next((place for place in places if place.is_file()), None)
    if not found and module_name(file) in (*WANTED, *DRIVERS):
        raise UsageError(f"{file} leads to a file which is missing; mend that, or remove it")
    return found


def _walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Through links too, but for those that lead back, or from a release to its kernel's tree."""
    seen = set()
    for directory, below, names in os.walk(root, followlinks=True):
        seen.add((here := Path(directory)).resolve())
        below[:] = [
            name
            for name in below
            if not (here / name).is_symlink()
            or not (name in ("build", "source") or (here / name).resolve() in seen)
        ]
        yield here, below, names


def find(root: Path, release: str, *, is_all_meant: bool = False) -> Supply:
    """The modules for a release that are anywhere under root.

    If all are meant for it, a backport for another release counts, as weak-modules would link it.
    """
    ranked: dict[str, dict[float, list[Path]]] = {}
    lists, others, notes = [], list[Path](), []
    for here, below, names in _walk(root):
        if release in below:
            others += [here / name for name in below if name != release and name[0].isdigit()]
        rank: float = _rank(here.relative_to(root).parts, release)
        if any(map(here.is_relative_to, others)):
            if rank != _OWN and not is_all_meant:
                notes += [
                    f"{here / name} is for another release, so it counts only through a link in "
                    f"{release}/weak-updates."
                    for name in names
                    if module_name(name) in DRIVERS
                ]
            if rank == _OWN or not is_all_meant:
                continue
            rank = _OWN - 0.5
        lists += [here / name for name in names if name == "modules.builtin"]
        for name in sorted(filter(_MODULE_FILE.fullmatch, names)):
            if file := _followed(here / name):
                ranked.setdefault(module_name(name), {}).setdefault(rank, []).append(file)
    best = [file for ranks in ranked.values() for file in ranks[min(ranks)]]
    builtin = max(lists, key=lambda path: release in path.parts, default=None)
    supply = Supply.of(release, best, builtin)
    ranks = {name: min(each) for name, each in ranked.items()}
    return dataclasses.replace(supply, ranks=ranks, notes=tuple(notes))


def directory_in(tree: Path, release: str) -> Path:
    return tree / "usr/lib/modules" / release


def _fill(tree: Path, supply: Supply, chosen: Mapping[str, Module], others: Sequence[Path]) -> None:
    directory = directory_in(tree, supply.release)
    # With no list to say so, what the guest needs to start is taken to be built in.
    assumed = [name for name in ("virtio_pci", "virtio_console") if name not in chosen]
    built_in = supply.built_in or "".join(f"kernel/{name}.ko\n" for name in assumed)
    cache.write_if_changed(directory / "modules.builtin", built_in)
    for name, module in chosen.items():
        (directory / f"{name}.ko").write_bytes(module.data)
    for file in others:
        place, data = directory / f"{module_name(file)}.ko", file.read_bytes()
        if file.suffix == ".xz":  # which both depmod and the guest's modprobe can read
            place.with_suffix(".ko.xz").write_bytes(data)
        else:
            place.write_bytes(formats.decompress(data, file))
    cache.write_if_changed(tree / DRIVER_LIST, " ".join(supply.drivers) + "\n")
    # So "modprobe mana" loads whichever modules do its job.
    renamed = {usual: names for usual, names in supply.roles.items() if names != [usual]}
    aliases = (f"alias {usual} {name}\n" for usual, names in renamed.items() for name in names)
    cache.write_if_changed(tree / "etc/modprobe.d/mana.conf", "".join(aliases))
    if others:
        # With this, the kernel loads by itself what a command needs.
        (tree / "usr/sbin").mkdir()
        (tree / "usr/sbin/modprobe").symlink_to("../bin/busybox")
    host.install(host.BOOTING)
    process.run([host.sbin("depmod"), "-C", os.devnull, "-b", tree / "usr", supply.release])


def install(supply: Supply, chosen: Mapping[str, Module], others: Sequence[Path] = ()) -> Path:
    """A tree to lay over a guest's root, ready for modprobe."""
    contents = [name + cache.sha256_of(module.data) for name, module in chosen.items()]
    names = [
        supply.release,
        supply.built_in or "",
        repr(supply.roles),
        *contents,
        *map(module_name, others),
    ]
    return cache.entry(
        "modules", [*names, *others], lambda tree: _fill(tree, supply, chosen, others)
    )
