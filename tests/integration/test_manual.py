"""The manual, the manual page and the completion say what the program does."""

import re
import subprocess

import pytest

from harness import FARSTACK, ROOT

DOCS = ROOT / "docs"
PAGE = DOCS / "farstack.1"


@pytest.fixture
def options(farstack):
    """{command: ["-o, --output FILE", ...]}, from the program's help."""
    commands = re.findall(r"^  ([a-z]+)", farstack.run("--help").stdout, re.M)
    assert {"bt", "profile"} <= set(commands)
    return {command: re.findall(r"^  (?:    )?((?:-., )?--[a-z-]+(?: \S+)?)",
                                farstack.run(command, "--help").stdout, re.M)
            for command in commands}


def test_the_manual_page_has_each_command_and_its_options(options):
    text = re.sub(r"\\f.", "", PAGE.read_text()).replace("\\-", "-")
    documented = {}
    for option, commands in re.findall(r"^\.TP\n(-.*) \((.*)\)$", text, re.M):
        for command in commands.split(", "):
            documented.setdefault(command, set()).add(option)
    assert documented == {command: set(names) for command, names in options.items()}
    for command in options:
        assert f"\nfarstack {command} [OPTIONS]" in text and f"\n.TP\n.B {command}\n" in text


def test_the_manual_page_renders_cleanly():
    done = subprocess.run(["groff", "-man", "-Tutf8", "-ww", "-z", PAGE], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture
def complete(folder):
    """complete(*words) gives what bash would offer for the last of them."""
    (folder / "image.elf").touch()
    (folder / "in a folder").mkdir()
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _farstack "$1" "${@: -1}" "${@: -2:1}"; printf '%s\\n' "${COMPREPLY[@]}" """

    def offers(*words):
        command = ["bash", "-c", script, ROOT / "server/cli/completion.bash", FARSTACK, *words]
        text = subprocess.check_output(command, cwd=folder, text=True)
        return set(filter(None, text.splitlines()))
    return offers


def test_completion_of_commands_and_options(complete, options):
    assert complete("") == {*options, "--help", "--version"}
    for command, names in options.items():
        assert complete(command, "--") == {re.search(r"--\S+", name)[0] for name in names}


@pytest.mark.parametrize("words, offered", [
    ("bt --arch ppc", {"ppc", "ppc64", "ppc64le"}),
    ("bt --sysroot i", {"in a folder"}),
    ("bt --sysroot = i", {"in a folder"}),
    ("bt -o im", {"image.elf"}),
    ("bt --until i", set()),
    ("bt --json im", {"image.elf"}),
    ("bt stub image.elf --co", {"--continue"}),
    ("run --timeout 5 --js", {"--json"}),
    ("run image.elf --js", set()),
    ("run -- im", {"image.elf"}),
])
def test_completion_of_values(complete, words, offered):
    assert complete(*words.split()) == offered


def test_each_message_in_troubleshooting_is_in_the_source():
    source = "".join(path.read_text() for layer in ("rsp", "unwind", "arch", "server")
                     for path in (ROOT / layer).rglob("*.c"))
    joined = re.sub(r'"\s*\n\s*"', "", source)
    cells = re.findall(r"^\| (`.*?) \|", (DOCS / "troubleshooting.md").read_text(), re.M)
    messages = [message for cell in cells for message in re.findall(r"`(.*?)`", cell)]
    assert len(messages) > 20
    assert [message for message in messages
            if not re.search(".*".join(map(re.escape, message.split("…"))), joined)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
