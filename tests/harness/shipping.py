"""Building and installing the project as a user would, away from the checkout."""

import json
import os
import re
import subprocess
import tarfile

from .guests import build
from .settings import QEMU_DIR, ROOT, TIMEOUT
from .stacks import chain

# What the make that runs the tests would hand down.
INHERITED = "MAKEFLAGS MFLAGS MAKELEVEL BUILD CC CFLAGS CPPFLAGS LDFLAGS PREFIX DESTDIR".split()
HARDENING = {
    "pie": r"FLAGS_1.* PIE", "relro": r"GNU_RELRO", "now": r"BIND_NOW",
    "stack protector": r"__stack_chk_fail", "fortify": r"__v?snprintf_chk",
    "no code on the stack": r"GNU_STACK.* RW ",
}


def output_of(*command, **options):
    variables = {name: value for name, value in os.environ.items() if name not in INHERITED}
    variables["PATH"] = os.pathsep.join(filter(None, [QEMU_DIR, variables["PATH"]]))
    done = subprocess.run([str(word) for word in command], env=variables, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, timeout=20 * TIMEOUT, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def make(tree, *arguments):
    return output_of("make", "--no-print-directory", *arguments, cwd=tree)


def make_dist(tree, folder):
    make(tree, "dist", f"BUILD={folder}")
    [tarball] = folder.glob("farstack-*.tar.gz")
    return tarball


def unpacked_sources(folder):
    """Makes the tarball in `folder` and unpacks it there. Gives the tarball and the tree."""
    tarball = make_dist(ROOT, folder)
    with tarfile.open(tarball) as archive:
        [top] = {name.partition("/")[0] for name in archive.getnames()}
    output_of("tar", "-xf", tarball, cwd=folder)
    return tarball, folder / top


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def hardening_of(program):
    text = output_of("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", program)
    return {name for name, sign in HARDENING.items() if re.search(sign, text)}


def check_backtrace(program, folder):
    guest = build("crash.c", "thumb").copy(folder)
    result = folder / "stack.json"
    output_of("sh", "-c", '"$@"; test $? = 139', "sh",
              program, "run", "--json", "-o", result, "--", guest, "deep", cwd=folder)
    [thread] = json.loads(result.read_text())["threads"]
    assert chain(thread) == guest.chain("third", "second", "first", "main.deep")
