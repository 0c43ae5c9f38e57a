"""Findings about the device files through which drivers reach a GPU."""

from collections.abc import Iterator

from clprobe.common.fixes import NO_FIX, Fix, JoinGroup, do, run
from clprobe.common.grouping import grouped
from clprobe.common.problems import Problem
from clprobe.doctor.facts import Facts, mesa_drivers_of
from clprobe.doctor.fixes import remedies, sandboxes


def closed(facts: Facts) -> Iterator[Problem]:
    by_cause = grouped(
        ((node.vendor, node.group, node.mode_allows), node)
        for node in facts.host.closed_nodes
        if facts.unserved(node.vendor) or not facts.gpu_devices(node.vendor)
    )
    for (vendor, group, withheld), nodes in by_cause.items():
        paths = [node.path for node in nodes]
        if withheld:
            fix = Fix("A container or job scheduler blocks it: ask for the GPU when starting the job.")
        elif not nodes[0].group_may_open or group == "root":
            fix = run("chmod", "a+rw", *paths, as_root=True)
        elif group.isdigit():
            fix = Fix(f"Join the group with the id {group}; for a container, pass --group-add {group}.")
        else:
            fix = do(JoinGroup(group), remark="then log in again")
        evidence = tuple(f"{node.mode} group {node.group} {node.path}" for node in nodes)
        message = f"this user cannot open {', '.join(paths)}"
        yield Problem("device-node-denied", "warning", message, fix, evidence, vendor=vendor)


def missing(facts: Facts) -> Iterator[Problem]:
    host, container = facts.host, facts.host.system.container
    has_render_node = any(name.startswith("renderD") for name in host.nodes)

    def lacks(vendor: str, kernel_drivers: tuple[str, ...]) -> bool:
        """Whether the vendor's driver loads and gets no card to work, although the kernel has one."""
        cards = [card for card in host.gpus if card.vendor == vendor]
        drivers = facts.loaded_drivers(vendor)
        is_bound = not cards or any(card.kernel_driver in kernel_drivers for card in cards)
        return bool(drivers) and is_bound and not any(map(facts.working, drivers))

    def finding(vendor: str, path: str, on_the_host: Fix, in_a_container: str) -> Problem:
        fix = Fix(f"Start the container with {in_a_container}") if container else on_the_host
        if sandboxes.is_sealed(container):
            # A sandbox that has NVIDIA's other files would get this one too, if the host had it.
            is_the_hosts = path == "/dev/nvidia-uvm"
            fix = on_the_host if is_the_hosts else sandboxes.device_file_for(container, host.flatpak_id, path)
        return Problem("device-node-missing", "warning", f"{path} is missing", fix, vendor=vendor)

    if lacks("nvidia", ("nvidia",)) and "nvidiactl" in host.nodes and "nvidia-uvm" not in host.nodes:
        load = "nvidia-modprobe -u -c=0"
        yield finding(
            "nvidia",
            "/dev/nvidia-uvm",
            run(*load.split(), as_root=True),
            f"--device /dev/nvidia-uvm, after `{load}` on the host.",
        )
    lacks_kfd = lacks("amd", ("amdgpu",)) and "kfd" not in host.nodes
    if lacks_kfd and (has_render_node or facts.unserved("amd")):
        on_the_host = remedies.search_kernel_log("kfd", remark="in a container, pass --device /dev/kfd")
        yield finding("amd", "/dev/kfd", on_the_host, "--device /dev/kfd --device /dev/dri.")
    has_rusticl = any(driver.is_rusticl for driver in facts.inventory.drivers)
    for vendor in ("intel",) if lacks_kfd else ("amd", "intel"):  # the fix for /dev/kfd brings /dev/dri too
        has_driver = has_rusticl or lacks(vendor, ("amdgpu", "i915", "xe"))
        if has_driver and lacks_dri(facts) and mesa_drivers_of(facts.unserved(vendor)):
            yield finding(vendor, "/dev/dri", NO_FIX, "--device /dev/dri.")


def lacks_dri(facts: Facts) -> bool:
    """Whether a container or sandbox keeps AMD's or Intel's cards from every driver."""
    has_card = mesa_drivers_of([*facts.unserved("amd"), *facts.unserved("intel")])
    has_render_node = any(name.startswith("renderD") for name in facts.host.nodes)
    return bool(facts.host.system.container and has_card and not has_render_node)
