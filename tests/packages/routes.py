"""Release builds by each route, used with their sources gone. `make test-packages` runs these."""

import os
import re
import shutil

from harness import ROOT
from harness.shipping import (HARDENING, check_backtrace, files_under, hardening_of, make,
                              output_of, unpacked_sources)

JOBS = f"-j{os.environ.get('JOBS') or os.cpu_count()}"


def check_release(program, folder):
    assert hardening_of(program) == set(HARDENING)
    check_backtrace(program, folder)


def test_clone(folder):
    tree = folder / "clone"
    output_of("git", "clone", "--quiet", ROOT.as_uri(), tree)
    make(tree, JOBS, "install", f"PREFIX={folder}/prefix")
    assert output_of("git", "status", "--short", cwd=tree) == ""
    shutil.rmtree(tree)
    check_release(folder / "prefix/bin/farstack", folder)


def owner_of(library):
    """The installed package that holds a shared library."""
    architecture = output_of("dpkg", "--print-architecture").strip()
    owners = output_of("dpkg-query", "--search", f"*/{library}")
    return (re.search(rf"^([^:\s]+):{architecture}: ", owners, re.M) or
            re.match(r"([^:\s]+): ", owners))[1]


def test_deb_from_the_tarball(folder):
    _, tree = unpacked_sources(folder)
    make(tree, JOBS, "deb")
    [built] = (tree / "build").glob("farstack_*.deb")
    first = built.read_bytes()
    make(tree, "deb")
    assert built.read_bytes() == first
    package = shutil.move(built, folder)
    shutil.rmtree(tree)

    root = folder / "root"
    output_of("dpkg-deb", "--raw-extract", package, root)
    output_of("md5sum", "--check", "DEBIAN/md5sums", cwd=root)
    assert {"usr/share/man/man1/farstack.1.gz", "usr/share/doc/farstack/copyright",
            "usr/share/bash-completion/completions/farstack"} <= files_under(root)
    program = root / "usr/bin/farstack"
    check_release(program, folder)

    def field(name):
        return output_of("dpkg-deb", "--field", package, name).strip()
    needed = re.findall(r"Shared library: \[(.*)\]", output_of("readelf", "--dynamic", program))
    assert {item.split()[0] for item in field("Depends").split(",")} == set(map(owner_of, needed))
    assert field("Recommends") == "qemu-user"
    assert output_of(program, "--version").startswith(f"farstack {field('Version')}\n")
