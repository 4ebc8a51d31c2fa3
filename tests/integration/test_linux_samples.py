"""What a sample of a Linux guest costs."""

from harness import wait_for
from harness.linux import ARM, Guest


def test_a_sample_does_not_read_the_kernels_tables_again(client, stubs):
    guest = Guest(ARM)
    machine = guest.start(stubs)
    machine.qemu.monitor("cont")
    for _ in range(2):
        machine.ask("calls")
    relay = stubs.relay(machine)
    client.call("attach", endpoint=relay.endpoint, sysroot=str(guest.root))
    client.call("resume")
    client.call("profile", durationMs=100, rate=100)
    start = len(relay.requests)

    def stops():
        client.call("profile", durationMs=500, rate=100)
        found = " ".join(relay.requests[start:]).split(" c ")
        return len(found) > 40 and found

    # Some stops meet another task, or check that the kernel is the same.
    reads = sorted(stop.count(" m") for stop in wait_for(stops, "forty stops"))
    assert reads[4] <= 29, reads
