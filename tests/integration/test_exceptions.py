"""A C++ exception that nobody catches."""

import pytest

from harness import build, chain, functions


@pytest.mark.parametrize("name, compiler, flags", [
    ("x86_64", "gcc", ()), ("x86_64", "clang", ()), ("x86_64", "gcc", ("-static",)),
    ("thumb", "gcc", ()), ("arm", "clang", ("-static",)),
])
def test_the_stack_leads_to_the_throw(crash, name, compiler, flags):
    guest = build("exception.cpp", name, *flags, compiler=compiler)
    thread = crash(guest)
    assert chain(thread)[-3:] == [("parser::check", guest.line("check")),
                                  ("parser::Reader<int>::read", guest.line("read")),
                                  ("main", guest.line("main"))]
    assert functions(thread)[-5:-3] == ["std::terminate", "__cxa_throw"]
