"""The kernels of `make test-kernels`. tests/tests.mk says where each comes from."""

from dataclasses import replace

from harness.linux import ARM, Kernel, board

# x-vof replaces the firmware, which is slow to start.
PSERIES = ("-M", "pseries,x-vof=on", "-cpu")
ARM64 = Kernel("arm64", board("aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"),
               "ttyAMA0", "kpti=on", packets=1400)
PPC64EL = Kernel("ppc64el", board("ppc64le", *PSERIES, "power9", memory=1024), "hvc0")
AMD64 = Kernel("amd64", board("x86_64", "-M", "pc", "-cpu", "max"), "ttyS0", "pti=on", packets=2400)

DEBIAN_12 = {
    "armhf": ARM,
    "arm64": ARM64,
    "ppc64el": PPC64EL,
    "amd64": AMD64,
}

KERNELS = {
    **DEBIAN_12,
    "armhf-lpae": replace(ARM, name="armhf-lpae"),
    "ppc64el-hash": replace(PPC64EL, board=board("ppc64le", *PSERIES, "power8", memory=1024)),
    "powerpc": Kernel("powerpc", board("ppc", "-M", "mac99,graphics=off", processors=1), "ttyPZ0",
                      "panic=0"),
    "armhf-11": replace(ARM, name="armhf-11"),
    **{f"{name}-{release}": replace(kernel, name=f"{name}-{release}", packets=4000)
       for name, kernel in DEBIAN_12.items() for release in ("13", "sid")},
}

WITH_BTF = {"arm64", "arm64-13", "arm64-sid", "amd64", "amd64-13", "amd64-sid", "ppc64el-sid"}
