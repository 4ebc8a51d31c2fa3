"""Where the server listens, and who may connect."""

import contextlib
import socket
import stat

import pytest

from harness import Client, wait_for


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@contextlib.contextmanager
def serving(farstack, path, *arguments, **options):
    """A server that must come to listen at `path`."""
    process = farstack.start("serve", *arguments, **options)
    with contextlib.closing(Client(f"unix:{path}")) as client:
        client.call("hello")
    yield process
    process.terminate()
    process.status()


def test_the_default_socket_is_private_and_is_removed(farstack, folder):
    path = folder / "farstack" / "rpc.sock"
    with serving(farstack, path, umask=0):
        assert (mode(path.parent), mode(path)) == (0o700, 0o600)
        assert farstack.run("call", "hello").json["name"] == "farstack"
    assert not path.exists()


def test_without_a_runtime_directory(farstack, folder):
    env = {"XDG_RUNTIME_DIR": None, "TMPDIR": folder}
    with serving(farstack, folder / f"farstack-{folder.stat().st_uid}" / "rpc.sock", env=env):
        assert farstack.run("call", "hello", env=env).json["name"] == "farstack"


def test_a_default_directory_that_others_can_enter_is_refused(farstack, folder):
    (folder / "farstack").mkdir()
    (folder / "farstack").chmod(0o755)
    assert "open to other users" in farstack.run("serve", status=1).stderr


def test_a_default_directory_that_is_a_link_is_refused(farstack, folder):
    (folder / "elsewhere").mkdir(0o700)
    (folder / "farstack").symlink_to("elsewhere")
    assert "symbolic link" in farstack.run("serve", status=1).stderr


def test_a_shared_directory_must_be_sticky(farstack, folder):
    path = folder / "shared" / "s"
    path.parent.mkdir()
    path.parent.chmod(0o777)
    assert "open to other users" in farstack.run("serve", "--socket", path, status=1).stderr
    path.parent.chmod(0o1777)
    with serving(farstack, path, "--socket", path):
        assert mode(path) == 0o600


def test_call_does_not_trust_an_open_socket(farstack, server):
    server.connect().call("hello")
    server.path.chmod(0o666)
    assert "mode 600" in farstack.run("call", "--socket", server.path, "hello", status=1).stderr


def test_call_without_a_server(farstack):
    assert "farstack serve" in farstack.run("call", "hello", status=1).stderr


def test_a_stale_socket_is_replaced(farstack, folder):
    path = folder / "s"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    with serving(farstack, path, "--socket", path):
        assert mode(path) == 0o600


def test_a_live_socket_is_left_alone(farstack, server, client):
    client.call("hello")
    assert "already listening" in farstack.run("serve", "--socket", server.path, status=1).stderr
    assert server.connect().call("hello")["name"] == "farstack"


def test_a_successors_socket_is_not_removed(farstack, server, client):
    client.call("hello")
    server.path.unlink()
    with serving(farstack, server.path, "--socket", server.path):
        server.stop()
        assert server.path.exists()


def test_another_file_is_never_replaced(farstack, folder):
    path = folder / "notes"
    path.write_text("precious")
    assert "not a socket" in farstack.run("serve", "--socket", path, status=1).stderr
    assert path.read_text() == "precious"


@pytest.mark.parametrize("name, cause", [("missing/s", "No such file"), ("s" * 200, "longer than")],
                         ids=["no directory", "too long"])
def test_unusable_paths(farstack, folder, name, cause):
    result = farstack.run("serve", "--socket", folder / name, status=None)
    assert result.status in (1, 2) and cause in result.stderr


def test_stopping_closes_idle_clients(server, client):
    client.call("hello")
    server.process.terminate()
    assert client.read() is None
    server.process.status()
    wait_for(lambda: not server.path.exists(), "the socket to go")
